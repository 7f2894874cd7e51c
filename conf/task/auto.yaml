# WiC if it is at hand or can be downloaded, else the sample pairs.
defaults:
  - wic
  - _self_
_target_: wicexp.tasks.pairs.task.WicOrSample
name: auto
