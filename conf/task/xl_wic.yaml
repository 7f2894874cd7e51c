# XL-WiC's WordNet languages (Raganato et al. 2020). The similarity is fitted on English. Only dev has labels.
_target_: wicexp.PairTask
name: xl_wic
title: XL-WiC
language: all
languages: [bg, da, et, fa, hr, ja, ko, nl, zh]
files:
  train: train_en.txt
  dev: "*_{language}/valid.txt"
  test: "*_{language}/test.txt"
downloads:
  - url: https://pilehvar.github.io/xlwic/data/xlwic_wn_xlingual.zip
    sha256: 1f222724551588afa9741b3c3f4af00910c807e4485f686fb6544652e7a1eeca
url: null
path: null
test: true
cross_validate: false
