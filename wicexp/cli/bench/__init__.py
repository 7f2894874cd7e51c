"""Measure speed against plain PyTorch and against what the machine allows."""
