"""The names of a data set's splits."""

SPLITS = ("train", "dev", "test")
HELD_OUT_SPLITS = ("dev", "test")
"""The splits that nothing is fitted on. A run stores its predictions for these."""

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
    """Return the split that a user's file or cell means, such as "dev" for "Validation", or None if it names none."""
    return _SPLIT_OF_NAME.get(name.lower())
