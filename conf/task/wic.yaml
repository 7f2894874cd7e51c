# Word in Context (Pilehvar and Camacho-Collados 2019).
_target_: wicexp.PairTask
name: wic
title: WiC
files:
  train: train.data.txt
  dev: dev.data.txt
  test: test.data.txt
downloads:
  - url: https://pilehvar.github.io/wic/package/WiC_dataset.zip
    sha256: f1a2fb67d903c5b9b1180f1035d4228f7c0254e8f5f868d556235457046bd4b2
published:
  - system: frozen BERT-large
    figure: 0.655
    supervision: only a threshold is fitted
    source: Pilehvar and Camacho-Collados 2019
  - system: XL-LEXEME
    figure: 0.722
    supervision: fine-tuned on labelled pairs
    source: the results in sachinn12/XL-DURel
  - system: T5-11B
    figure: 0.769
    supervision: fine-tuned on WiC
    source: Raffel et al. 2020
url: ${oc.env:WICEXP_WIC_URL,null}
path: null
test: true
cross_validate: false
