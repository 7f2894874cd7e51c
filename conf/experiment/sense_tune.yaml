# @package _global_
# Sense-tune a base-size transformer, or the encoder in model_dir. See docs/training.md.
defaults:
  - override /model: sense_tune

similarity: cosine

trainer:
  val_check_interval: 1.0
