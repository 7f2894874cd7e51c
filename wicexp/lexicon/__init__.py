"""WordNet, and text that is tagged with its senses."""
