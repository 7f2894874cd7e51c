"""Word vectors that ignore the context: word2vec and GloVe."""
