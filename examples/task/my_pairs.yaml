# A data set of a known kind. Its path counts from the working folder.
# wicexp evaluate --config-dir examples model_dir=MODEL task=my_pairs
_target_: wicexp.PairTask
title: My model-labelled pairs
path: examples/my_pairs.csv
folds: 3
