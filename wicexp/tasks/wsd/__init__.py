"""Which of WordNet's senses a word has."""
