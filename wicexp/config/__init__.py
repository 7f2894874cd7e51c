"""The settings of a job: their schema, how Hydra composes them, and which of them identify a run."""
