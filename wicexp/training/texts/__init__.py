"""Train a text classifier over a frozen encoder."""
