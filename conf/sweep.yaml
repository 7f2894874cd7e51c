defaults:
  - run
  - _self_
  - training

# model_dir is one folder, or [a,b,...]. Without model_dir, the models are trained first.
seeds: null  # One model is trained for each seed in this list. The default is [seed].
C: [0.002, 0.02, 0.2, 2, 20]
device: auto
precision: 32
