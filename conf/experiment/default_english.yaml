# @package _global_
# The recipe of the default model for English. See docs/models.md.
# data.path was the first 13,830 articles of an English Wikipedia dump of 2018. On 2 cores, the run takes 75 minutes.
# `task=pairs task.path=FILE` kept the sentences of the homonyms out of training too.
# To ship the result, copy the files of RUN_DIR/model into wicexp/data/bundled/ready/.
defaults:
  - override /model: sense_tune
  - override /data: wikipedia
  - override /task: none

model:
  name: default_english
  layers: 6
  adapter_rank: 16
  definitions: 20000
  relatives: 25000
  gloss_encoder: hf:sentence-transformers/all-MiniLM-L6-v2
  swap_rate: 0.1
  lowercase_rate: 0.2
  dropout: 0
  stores_tagger: true
  fine_state: sense_and_neighbours
  benchmarks: [wic, mcl_wic, usim, raw_c, scws, wsd, lexsub, dwug, am2ico, xl_wic]
  languages: [en]

optimizer:
  lr: 0.001

data:
  batch_size: 24

trainer:
  max_tokens: 850000
  limit_val_batches: 0  # The calibration at the end scores the same held-out lemmas.
