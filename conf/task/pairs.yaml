# Your own labelled pairs, in task.path.
_target_: wicexp.PairTask
name: pairs
folds: 5
path: null
test: true
cross_validate: false
