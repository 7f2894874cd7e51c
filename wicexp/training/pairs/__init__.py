"""Fine-tune an encoder on labelled pairs."""
