# @package _global_
# bilm_joint with ELMo's objective: each direction predicts alone, through one shared softmax.
defaults:
  - bilm_joint
  - _self_
model:
  name: bilm_separate
  objective: separate
