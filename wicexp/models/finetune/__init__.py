"""Fine-tuning an encoder on labelled pairs."""
