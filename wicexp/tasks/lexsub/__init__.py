"""Which words could stand in a word's place."""
