# @package _global_
# The encoder in model_dir, tuned on the task's training pairs: for three epochs unless a limit is given.
model:
  _target_: models:finetune
  name: finetune
  objective: pairs
model_dir: hf:google-bert/bert-base-uncased
optimizer:
  lr: 0.00003
  warmup: 0.1
  decay: 0.9
data:
  batch_size: 32
  max_vocab: null
