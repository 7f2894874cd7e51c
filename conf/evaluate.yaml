defaults:
  - run
  - _self_
  - task: auto
  - logger: wandb
  - callbacks: null

model_dir: ready
device: auto
precision: 32
