"""Tokenizers, lemmas, inflected forms, the vocabulary, and finding the target word in a sentence."""
