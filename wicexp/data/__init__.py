"""Corpora and labelled pairs."""
