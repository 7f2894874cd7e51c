"""How well a language model predicts a corpus."""
