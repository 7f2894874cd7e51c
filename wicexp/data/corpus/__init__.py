"""Turn corpus files into memory-mapped shards. Nothing here imports torch.

`prepare` runs the steps: `sources` finds the files, `readers` extracts documents, `workers` tokenizes the documents
into `blocks`, `holdout` chooses the validation text, and `corpus_writer` packs the examples that `shards` reads.
"""
