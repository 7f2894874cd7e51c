"""The training engine that all models share, on top of Lightning."""
