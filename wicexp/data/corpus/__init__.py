"""From the files that users have to memory-mapped shards. Nothing here imports torch."""
