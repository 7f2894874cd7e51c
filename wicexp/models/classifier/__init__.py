"""A text classifier over the layers of a frozen encoder."""
