# @package _global_
# Fine-tune BERT, or the encoder in model_dir, on WiC. See docs/training.md.
defaults:
  - override /model: finetune
  - override /task: wic
state: hidden
similarity: cosine
trainer:
  val_check_interval: 170
