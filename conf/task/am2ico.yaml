# AM2iCo (Liu et al. 2021): each language against English. The similarity is fitted on dev.
# Three languages can be downloaded. For the others, give task.path.
_target_: wicexp.PairTask
name: am2ico
title: AM2iCo
language: all
languages: [de, ru, zh, ar, bn, eu, fi, id, ja, ka, kk, ko, tr, ur]
files:
  dev: "{language}/dev.tsv"
  test: "{language}/test.tsv"
downloads:
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/de/dev.tsv
    sha256: 96bba3bbede13e84fe7126af71d62529806c20d8c758077b11ffbc5e77f1e22d
    name: de/dev.tsv
    language: de
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/de/test.tsv
    sha256: 0a0b118a31d4e1a0582a1b360644f8f8c35abc10ebaa7d405c3074e931660b9b
    name: de/test.tsv
    language: de
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ru/dev.tsv
    sha256: 667a791f49a5f874b3d46d7a2291637dce915a301b1c2ad67aa6594f4d71bd61
    name: ru/dev.tsv
    language: ru
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ru/test.tsv
    sha256: 02036c93e34c2b1a0444292bf7f23756dfe90aa48259612f335690989eec48f9
    name: ru/test.tsv
    language: ru
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/zh/dev.tsv
    sha256: 53497106b86103734b29058495b37057de95054b8e4fa3c668d03ed9fc12ed2d
    name: zh/dev.tsv
    language: zh
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/zh/test.tsv
    sha256: 8aebb538e0a6d3ee2e3fdb7b879b1e58484083291bdd6b88c0e16fac92bd0e19
    name: zh/test.tsv
    language: zh
url: null
path: null
test: true
folds: 5
