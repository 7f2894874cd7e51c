# @package _global_
# The recipe of the default model for other languages. See docs/models.md.
# On 2 cores it takes 25 minutes. Neither more of SemCor nor the training pairs of AM2iCo helped on MCL-WiC's dev sets.
defaults:
  - default_english
  - _self_

model_dir: hf:FacebookAI/xlm-roberta-base

model:
  name: default_multilingual
  definitions: 10000
  stores_tagger: false
  # Cosines are higher in most other languages than in English, so the coarse threshold is too low for them.
  default_grain: fine
  # These are the languages of XLM-R, less three that the language identifier does not know.
  languages: [
    af, am, ar, as, az, be, bg, bn, br, bs, ca, cs, cy, da, de, el, en, eo, es, et, eu, fa, fi, fr, fy, ga, gd, gl,
    gu, ha, he, hi, hr, hu, hy, id, is, it, ja, jv, ka, kk, km, kn, ko, ku, ky, la, lo, lt, lv, mg, mk, ml, mn, mr,
    ms, my, ne, nl, "no", om, or, pa, pl, ps, pt, ro, ru, sa, si, sk, sl, so, sq, sr, sv, sw, ta, te, th, tl, tr,
    ug, uk, ur, uz, vi, xh, zh
  ]

trainer:
  max_tokens: 180000
