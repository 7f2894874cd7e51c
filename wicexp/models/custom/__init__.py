"""A user's own encoder or LightningModule."""
