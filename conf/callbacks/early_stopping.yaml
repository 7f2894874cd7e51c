# Stop when three validations in a row bring no gain.
# For a model of your own, name its metric, as in callbacks.early_stopping.monitor=val_loss.
# Under model.objective=separate, the metric is valid/perplexity.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: valid/pseudo_perplexity
  patience: 3
