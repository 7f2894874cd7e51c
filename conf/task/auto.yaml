# WiC. Only a plain train command, with no copy of WiC and no network, scores the sample pairs instead.
defaults:
  - wic
  - _self_
_target_: tasks:auto
name: auto
