"""Similarities between two vectors of a word, and the fitting of their weights and thresholds."""
