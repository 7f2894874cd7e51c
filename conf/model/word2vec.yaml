# @package _global_
# Trained by gensim, for five epochs unless a limit is given.
model:
  _target_: models:word2vec
  name: word2vec
  objective: skipgram
  width: 256
  window: 5
  negatives: 5
  random_unknowns: false
optimizer:
  lr: 0.025
  warmup: 0
  decay: 1
data:
  batch_size: 2000
  max_vocab: 100000
