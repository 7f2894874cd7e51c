# @package _global_
# Sense tuning with the loss in supervised_contrastive.py.
defaults:
  - sense_tune

model:
  name: supervised_contrastive
  loss:
    _target_: supervised_contrastive.SupervisedContrastive
    weight: 0.5
    temperature: 0.1
