# XL-WiC (Raganato et al. 2020). The similarity is fitted on English.
_target_: wicexp.PairTask
name: xl_wic
title: XL-WiC
language: all
languages: [bg, da, et, fa, hr, ja, ko, nl, zh, de, fr, it]
only_by_name: [de, fr, it]  # These come from Wiktionary, and are many times as large as the others.
# The names after | are from the partial package of 2020, which has no test labels.
files:
  train: train_en.txt
  dev: "*_{language}/{language}_valid.txt|*_{language}/valid.txt"
  test: "*_{language}/{language}_test_data.txt|*_{language}/test.txt"
downloads:
  - url: https://pilehvar.github.io/xlwic/data/xlwic_datasets.zip
url: null
path: null
test: true
cross_validate: false
