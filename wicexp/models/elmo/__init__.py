"""The published ELMo models."""
