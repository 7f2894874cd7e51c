# @package _global_
# The same network, sized to learn the most in minutes on a laptop. Its sizes were chosen by the validation's
# pseudo-perplexity in runs of a few minutes, without looking at WiC. At equal cost, a projection and untied weights
# gained nothing. Its softmax is tied to the embedding, and so reads the sum of the two directions.
model:
  _target_: models:bilm
  name: bilm_joint_small
  objective: joint
  width: 192
  cells: 192
  layers: 2
  tied: true
  softmax: sampled
  negatives: 1536
  dense: 0
  dropout: 0
optimizer:
  name: adam
  lr: 0.004
  embedding_lr: 0.35
  softmax_lr: 0.35
  damping: 0.03
  warmup: 0.02
  decay: 0.7
data:
  batch_size: 64
  max_vocab: 30000
