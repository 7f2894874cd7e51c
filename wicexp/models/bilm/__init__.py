"""The bidirectional LSTM language model (biLM), with word embeddings or a character CNN."""
