defaults:
  - run
  - _self_
  - task: auto
  - logger: wandb
  - callbacks: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model_dir: ready
device: auto
precision: 32
