"""How far a word's meaning moved, against word-usage graphs."""
