"""Sort names as people do."""

import re


def natural_sort_key(name: str) -> list[str]:
    """A key by which "run2" comes before "run10"."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
