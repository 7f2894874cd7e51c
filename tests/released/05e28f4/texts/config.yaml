data_dir: null
cache_dir: cache
offline: false
run_dir: texts
seed: 0
task:
  name: imdb
  path: texts.csv
  url: null
  test: true
  language: en
  folds: 5
  widths:
  - 1
  - 2
  - 3
  filters: 2
  dropout: 0.3
  lr: 0.005
  lr_decay: 0.7
  batch_size: 50
  epochs: 1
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
similarity: all
C: auto
report: false
model_dir: word
