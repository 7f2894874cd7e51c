# DWUG German 2.3.0 (Schlechtweg et al. 2021).
_target_: wicexp.UsageGraphTask
name: dwug_de
title: DWUG German
language: de
downloads:
  - url: https://zenodo.org/records/7441645/files/dwug_de.zip
published:
  - system: XL-LEXEME
    figure: 0.839
    supervision: fine-tuned on labelled pairs
    split: an earlier version
    source: Periti and Tahmasebi 2024
url: null
path: null
