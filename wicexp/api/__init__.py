"""`load`, the model that it returns, and that model's predictions."""
