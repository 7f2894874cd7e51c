"""The biLM's fast training step, which a GPU replays as CUDA graphs, and the check that allows it."""
