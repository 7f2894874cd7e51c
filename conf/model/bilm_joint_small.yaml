# @package _global_
# The same network, sized to learn the most in minutes on a laptop.
model:
  name: bilm_joint_small
  objective: joint
  width: 256
  cells: 256
  layers: 2
  softmax: sampled
  negatives: 1024
optimizer:
  lr: 0.003
  table_lr: 0.1
  warmup: 0.02
  decay: 0.7
data:
  batch_size: 64
  max_vocab: 30000
