"""Train word2vec on a corpus."""
