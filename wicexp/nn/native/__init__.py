"""Compiled CPU kernels for the LSTM and the sampled softmax. They use the weights of ordinary PyTorch modules."""
