# @package _global_
# The character-level network of Shaarad and Sachan 2019. They give no sizes for the LSTMs or the dense layer.
# Ours are small, since the highway layer is already half the work, and 12 epochs should fit an hour on 2 cores.
# The highway layer has a ReLU, and its gate's bias starts at -2, as in Kim et al. 2016. A word of over 32 characters
# loses its middle, since its ending tells more.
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
