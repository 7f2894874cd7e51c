# The model-labelled pairs that ship with wicexp.
name: sample_pairs
