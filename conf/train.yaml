defaults:
  - run
  - training
  - _self_
