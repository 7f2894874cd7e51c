"""How alike two uses are, against people's ratings."""
