"""Turn the files that users have into memory-mapped shards. Nothing here imports torch.

`prepare` runs the steps: `sources` finds the files, `readers` gives their documents, `workers` tokenizes those into
`blocks`, `holdout` chooses the validation text, and `corpus_writer` packs the examples that `shards` reads.
"""
