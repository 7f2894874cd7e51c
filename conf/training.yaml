# What train and sweep share. An experiment comes last, so that its values win.
defaults:
  - _self_
  - data: auto
  - model: bilm_joint_small
  - optimizer: null
  - trainer: default
  - callbacks: null
  - task: auto
  - logger: wandb
  - experiment: null
  - cluster: null

model_dir: null  # The model to go on pretraining, or to tune.
teacher: null

optimizer:
  lr: 0.001

data:
  name: ???
  path: null
  books_path: null
  pairs: []
  weights: {wikipedia: 1, books: 1}
  lowercase: true
  lemmatize: false
  cleaning: 3
  min_count: 3
  max_vocab: 30000
  max_length: 50
  batch_size: 64
  valid_fraction: 0.02
  valid_tokens: 50000
  workers: null

checkpoint:
  every_n_steps: null
  every_n_minutes: 5
  keep: 2
