# @package _global_
# The encoder in model_dir with a head that learns senses. docs/reference.md explains each key.
model:
  _target_: models:senses
  name: sense_tune
  layers: auto
  adapter_rank: 0
  tagged: [semcor]
  repeats: 1
  definitions: 30000
  relatives: 0
  gloss_encoder: null
  swap_rate: 0
  lowercase_rate: 0
  stores_tagger: false
  languages: null
  default_grain: coarse
  fine_state: null
  classes: 0.3
  width: 256
  hidden: 256
  dropout: 0.1
  network_lr: null
  precision: int8
  benchmarks: [wic, mcl_wic, usim, raw_c, scws, wsd, lexsub, dwug, am2ico]
  loss: null

model_dir: hf:FacebookAI/roberta-base

optimizer:
  lr: 0.002
  warmup: 0.03
  decay: 0.9

data:
  batch_size: 128
