"""Ways to compare two states, and to fit them."""
