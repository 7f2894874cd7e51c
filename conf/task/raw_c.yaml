# RAW-C (Trott and Bergen 2021).
_target_: wicexp.GradedTask
name: raw_c
title: RAW-C
layout: table
file: raw-c.csv
downloads:
  - url: https://raw.githubusercontent.com/seantrott/raw-c/235ba238726969cc950b4ca8ed47e4298e4b29f8/data/processed/raw-c.csv
    sha256: 73bdbe7b63fa47e27b752ad17c8bb71913885bd13647e92af24ffeb7801c7ac0
published:
  - system: frozen ELMo
    figure: 0.529
    supervision: no sense labels
    source: Trott and Bergen 2021
  - system: frozen BERT
    figure: 0.578
    supervision: no sense labels
    source: Trott and Bergen 2021
url: null
path: null
