# @package _global_
# The network of Ansell et al. 2019. The paper gives no optimiser or batch size; these are ours.
# The embeddings' learning rates come from the best untied run of the small network. The others are not tuned.
model:
  _target_: models:bilm
  name: bilm_joint
  objective: joint
  width: 256
  cells: 2048
  layers: 2
  tied: false
  softmax: sampled
  negatives: 8192
  dense: 0
  dropout: 0
optimizer:
  name: adam
  lr: 0.002
  embedding_lr: 0.4
  softmax_lr: 0.1
  damping: 0.003
  warmup: 0.02
  decay: 0.7
data:
  batch_size: 64
  max_vocab: 100000
