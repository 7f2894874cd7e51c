"""Compiled CPU kernels for the LSTM and the sampled softmax. They read the weights that PyTorch's own modules do."""
