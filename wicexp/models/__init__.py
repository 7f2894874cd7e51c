"""The `Encoder` interface, the model folder on disk, and a subpackage for each kind of model."""
