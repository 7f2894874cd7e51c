# WiC. Only a plain train command, with no copy of WiC and no network, scores the sample pairs instead.
defaults:
  - wic
  - _self_
_target_: wicexp.tasks.pairs.task.WicOrSample
name: auto
