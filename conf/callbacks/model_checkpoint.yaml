# Also keep the checkpoint that was best in validation.
model_checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: valid/pseudo_perplexity
  filename: best
  enable_version_counter: false
