# @package _global_
# The best model that we could train from scratch in an hour on 2 cores, on the slowest machine that we tried.
defaults:
  - override /model: bilm_joint_small
  - override /data: wikipedia_books
  - override /task: wic
trainer:
  max_steps: 14000
  max_time: "00:01:00:00"
similarity: best
