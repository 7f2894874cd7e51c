"""Lexical substitution: rank the words that could replace a target word."""
