# DWUG English (Schlechtweg et al. 2021, 2024), or any word-usage graphs in task.path.
# The figures are from Periti and Tahmasebi (2024), on version 2.0.1.
_target_: wicexp.UsageGraphTask
name: dwug
title: DWUG
downloads:
  - url: https://zenodo.org/records/14028531/files/dwug_en.zip
published:
  - {system: BERT on version 2.0.1, figure: 0.563}
  - {system: XL-LEXEME on version 2.0.1, figure: 0.886}
url: null
path: null
