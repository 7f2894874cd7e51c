# MCL-WiC (Martelli et al. 2021). The similarity is fitted on English, and scored in task.language.
_target_: wicexp.PairTask
name: mcl_wic
title: MCL-WiC
language: en
languages: [en, ar, fr, ru, zh, en-ar, en-fr, en-ru, en-zh]
files:
  train: training.en-en.data
  dev: dev.{language}-{language}.data
  test: test.{language}-{other}.data
downloads:
  - url: https://raw.githubusercontent.com/SapienzaNLP/mcl-wic/30d05d85a9902081bec8ca2eb2ba552e7570b1e7/SemEval-2021_MCL-WiC_all-datasets.zip
    sha256: 595008e12a88c701850ddd0ca1e42d2a3385d51a6bac451f358f2d770b0ce6e0
  - url: https://raw.githubusercontent.com/SapienzaNLP/mcl-wic/30d05d85a9902081bec8ca2eb2ba552e7570b1e7/SemEval-2021_MCL-WiC_test-gold-data.zip
    sha256: e94a0acbf035610c86efa327dcf156159159e2c37627e78b64098a7242f11e62
    only_for_test: true
url: null
path: null
test: true
cross_validate: false
