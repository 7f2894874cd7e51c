# Your own labelled pairs, in task.path.
name: pairs
folds: 5
