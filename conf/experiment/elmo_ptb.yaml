# @package _global_
# Shaarad and Sachan 2019: 12 epochs, batch 20, learning rate 1. The rest is ours.
# The rate is for SGD on the mean loss of a word. On the summed loss of an example, this network does not learn at it.
# The dropout is not tuned. bilm_char's own settings for Adam give a lower perplexity than this recipe.
defaults:
  - override /model: bilm_char
  - override /data: ptb
  - override /task: lm
model:
  dropout: 0.15
optimizer:
  name: sgd
  lr: 1
  softmax_lr: 1
  warmup: 0
data:
  batch_size: 20
trainer:
  max_epochs: 12
  gradient_clip_val: 5
