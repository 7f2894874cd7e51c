"""Sense tuning and distillation: a head on another encoder, trained to distinguish senses."""
