"""Semantic change: rank words by how far their meaning moved, as judged in word-usage graphs."""
