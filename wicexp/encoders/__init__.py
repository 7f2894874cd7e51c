"""Words in, named states out."""
