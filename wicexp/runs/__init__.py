"""Training, evaluation and sweeps as functions, and the run folder that they write."""
