# @package _global_
# Distil the default model, or another teacher, into a MiniLM or the encoder in model_dir. See docs/training.md.
defaults:
  - override /model: distil

similarity: cosine

trainer:
  max_epochs: 2
  val_check_interval: 1.0
