"""One module a command, and the only code that knows Hydra's entry points."""
