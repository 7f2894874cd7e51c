"""Tokenisers, lemmas, forms, the vocabulary, and finding the focus word."""
