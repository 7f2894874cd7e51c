# @package _global_
# Large batches, which keep a GPU busy. docs/performance.md says what has run where.
defaults:
  - override /model: bilm_joint

data:
  batch_size: 512

optimizer:
  lr: 0.004
  warmup: 0.05
