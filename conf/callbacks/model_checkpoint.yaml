# Also keep the checkpoint that was best in validation.
# For a model of your own, name its metric, as in callbacks.model_checkpoint.monitor=val_loss.
# Under model.objective=separate, the metric is valid/perplexity.
model_checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: valid/pseudo_perplexity
  filename: best
  enable_version_counter: false
