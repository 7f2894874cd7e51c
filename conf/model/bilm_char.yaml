# @package _global_
# The character-level network of Shaarad and Sachan 2019. They give no sizes for the LSTMs or the dense layer.
model:
  _target_: models:bilm
  name: bilm_char
  objective: joint
  characters: 32
  character_width: 15
  filter_widths: [5]
  filters: [1000]
  width: 128
  cells: 128
  layers: 2
  dense: 128
  tied: false
  softmax: sampled
  negatives: 1024
  dropout: 0
optimizer:
  name: adam
  lr: 0.002
  softmax_lr: 0.2
  damping: 0.01
  warmup: 0.02
  decay: 0.7
data:
  batch_size: 64
  max_vocab: 30000
