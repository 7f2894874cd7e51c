"""A task takes an encoder and gives result records."""
