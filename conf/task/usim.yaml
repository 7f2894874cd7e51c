# Usim (Erk, McCarthy and Gaylord), in the form that MirrorWiC reads.
_target_: wicexp.GradedTask
name: usim
title: Usim
layout: usim
file: usim_en.txt
downloads:
  - url: https://raw.githubusercontent.com/qianchu/adjust_cwe/5ec4d09b5d28f1770607de84e8cfd6b35e045836/eval_data/usim/usim_en.txt
    sha256: cc54765a22daee8166b4862c34aa3a80d4a265aacd6fa0cb90cfb9f73c465b21
published:
  - system: BERT-base
    figure: 0.545
    supervision: no sense labels
    source: MirrorWiC's README
  - system: MirrorWiC on DeBERTa
    figure: 0.628
    supervision: no sense labels
    source: MirrorWiC's README
url: null
path: null
