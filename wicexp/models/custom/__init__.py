"""A user's own encoder or LightningModule: opening it, training it, and keeping it in a model folder."""
