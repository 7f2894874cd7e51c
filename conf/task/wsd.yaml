# The five all-words sets (Raganato et al. 2017), by the nearest sense vector from SemCor.
_target_: wicexp.SenseTask
name: wsd
title: WSD
downloads:
  - url: https://raw.githubusercontent.com/HSLCY/GlossBERT/64d282d5bae75064fc1a0b35fae8b250538411ec/Evaluation_Datasets/ALL/ALL.data.xml
    sha256: 27a9da01b6d4a1e4dc7c76d15148a38eaa56cc0df371cae4416d04e541b6fe36
  - url: https://raw.githubusercontent.com/HSLCY/GlossBERT/64d282d5bae75064fc1a0b35fae8b250538411ec/Evaluation_Datasets/ALL/ALL.gold.key.txt
    sha256: 0bf2ffc38f572587c72b59ea928da676423b99b5a54bd1a83eb4848b517d3170
published:
  - system: LMMS on BERT-large
    figure: 0.754
    supervision: sense vectors from SemCor
    source: NLP-progress
  - system: GlossBERT
    figure: 0.769
    supervision: fine-tuned on SemCor
    source: NLP-progress
  - system: ESCHER
    figure: 0.807
    supervision: fine-tuned on SemCor
    source: NLP-progress
url: null
path: null
train: null
prior: false
test: true
