# DWUG English (Schlechtweg et al. 2021, 2024), or any word-usage graphs in task.path.
_target_: wicexp.UsageGraphTask
name: dwug
title: DWUG
language: en
downloads:
  - url: https://zenodo.org/records/14028531/files/dwug_en.zip
    sha256: 64eef477154b82cb27925ab4ea8c030a8e23840b538dd06b6464aa1e55af2dbf
published:
  - system: BERT
    figure: 0.563
    supervision: no sense labels
    split: version 2.0.1
    source: Periti and Tahmasebi 2024
  - system: XL-LEXEME
    figure: 0.886
    supervision: fine-tuned on labelled pairs
    split: version 2.0.1
    source: Periti and Tahmasebi 2024
url: null
path: null
