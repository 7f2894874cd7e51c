# @package _global_
defaults:
  - override /model: finetune
  - override /task: wic
state: hidden
similarity: cosine
trainer:
  val_check_interval: 170
