# AM2iCo (Liu et al. 2021): each language against English. The similarity is fitted on each language's dev pairs.
# The addresses name a commit, so their content cannot change.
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
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ar/dev.tsv
    name: ar/dev.tsv
    language: ar
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ar/test.tsv
    name: ar/test.tsv
    language: ar
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/bn/dev.tsv
    name: bn/dev.tsv
    language: bn
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/bn/test.tsv
    name: bn/test.tsv
    language: bn
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/eu/dev.tsv
    name: eu/dev.tsv
    language: eu
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/eu/test.tsv
    name: eu/test.tsv
    language: eu
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/fi/dev.tsv
    name: fi/dev.tsv
    language: fi
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/fi/test.tsv
    name: fi/test.tsv
    language: fi
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/id/dev.tsv
    name: id/dev.tsv
    language: id
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/id/test.tsv
    name: id/test.tsv
    language: id
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ja/dev.tsv
    name: ja/dev.tsv
    language: ja
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ja/test.tsv
    name: ja/test.tsv
    language: ja
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ka/dev.tsv
    name: ka/dev.tsv
    language: ka
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ka/test.tsv
    name: ka/test.tsv
    language: ka
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/kk/dev.tsv
    name: kk/dev.tsv
    language: kk
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/kk/test.tsv
    name: kk/test.tsv
    language: kk
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ko/dev.tsv
    name: ko/dev.tsv
    language: ko
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ko/test.tsv
    name: ko/test.tsv
    language: ko
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/tr/dev.tsv
    name: tr/dev.tsv
    language: tr
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/tr/test.tsv
    name: tr/test.tsv
    language: tr
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ur/dev.tsv
    name: ur/dev.tsv
    language: ur
  - url: https://raw.githubusercontent.com/cambridgeltl/AM2iCo/2003865050bc9a9e84f2bcb4979f03734bddab28/data/ur/test.tsv
    name: ur/test.tsv
    language: ur
url: null
path: null
test: true
folds: 5
