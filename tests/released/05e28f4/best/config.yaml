data_dir: null
cache_dir: cache
offline: false
run_dir: best
seed: 0
task:
  name: sample_pairs
  path: null
  url: null
  test: false
  language: en
  folds: 5
  widths:
  - 1
  - 2
  - 3
  filters: 100
  dropout: 0.3
  lr: 0.005
  lr_decay: 0.7
  batch_size: 50
  epochs: 10
  patience: 2
  cross_validate: false
logger:
  name: none
  project: wicexp
  entity: null
  mode: auto
  group: null
  log_model: false
state: all
similarity: best
C: auto
report: false
model_dir: word
