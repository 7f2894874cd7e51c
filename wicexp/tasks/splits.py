"""The names of a data set's splits."""

SPLITS = ("train", "dev", "test")
HELD_OUT_SPLITS = ("dev", "test")
"""The splits that nothing is fitted on. A run stores its predictions for these splits."""

_SPLIT_OF_NAME = {
    "train": "train",
    "training": "train",
    "dev": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
}


def split_named(name: str) -> str | None:
    """Return the standard name of a split, such as "dev" for "Validation", or None for an unknown name."""
    return _SPLIT_OF_NAME.get(name.lower())
