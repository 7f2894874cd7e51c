# @package _global_
# Table 1 of Ansell et al. 2019. Add model.softmax=paper for their full softmax without a bias.
defaults:
  - override /model: bilm_joint
  - override /data: wikipedia
  - override /task: wic
data:
  min_count: 300
  max_vocab: null
C: 0.2
