# @package _global_
# Sense tuning of a small student, which also learns the teacher's vectors.
defaults:
  - sense_tune
  - _self_

model:
  name: distil
  layers: all
  definitions: 10000
  sentences: 4000
  imitation: 20
  dropout: 0
  network_lr: 0.0002

model_dir: hf:sentence-transformers/all-MiniLM-L6-v2
teacher: ready

data:
  batch_size: 48
