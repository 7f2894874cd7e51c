"""What all models that train on a corpus share: the data module, its batches, and their `Training`."""
