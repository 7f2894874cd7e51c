# The model-labelled pairs that ship with wicexp.
_target_: wicexp.PairTask
name: sample_pairs
files:
  train: train.data.txt
  dev: dev.data.txt
  test: test.data.txt
path: null
test: true
cross_validate: false
