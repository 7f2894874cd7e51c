"""Text classification over a frozen encoder."""
