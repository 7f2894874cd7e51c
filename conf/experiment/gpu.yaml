# @package _global_
# Large batches, which keep a GPU busy. They need a run of some thousand steps to catch up with small ones.
# Twice the usual learning rate and the longer warm-up were chosen on a CPU, by the validation of bilm_joint_small.
# They have not been tuned on bilm_joint itself.
defaults:
  - override /model: bilm_joint

data:
  batch_size: 512

optimizer:
  lr: 0.004
  warmup: 0.05
