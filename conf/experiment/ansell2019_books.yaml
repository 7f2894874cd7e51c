# @package _global_
# The best system of Ansell et al. 2019: BookCorpus added, and stronger regularisation.
defaults:
  - override /model: bilm_joint
  - override /data: wikipedia_books
  - override /task: wic
data:
  min_count: 300
  max_vocab: null
C: 0.02
