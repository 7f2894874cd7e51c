defaults:
  - run
  - _self_
  - training

# model_dir is one folder, or [a,b,...]. With none, the models are trained first.
seeds: null  # A model is trained for each; by default for seed alone.
C: [0.002, 0.02, 0.2, 2, 20]
device: auto
precision: 32
