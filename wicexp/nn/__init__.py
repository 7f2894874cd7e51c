"""PyTorch blocks that several models share, the choice of device, and the CPU kernels."""
