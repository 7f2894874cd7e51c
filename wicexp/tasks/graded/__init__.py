"""Graded similarity: compare the scores of pairs of uses with human ratings."""
