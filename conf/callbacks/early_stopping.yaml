# Stop when three validations in a row bring no gain.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: valid/pseudo_perplexity
  patience: 3
