"""Sort names as people do."""

import re

_PADDED_DIGITS = 20


def natural_sort_key(name: str) -> list[str]:
    """Return a key by which "run2" comes before "run10"."""
    segments = re.split(r"(\d+)", name)
    return [segment.zfill(_PADDED_DIGITS) if segment.isdecimal() else segment for segment in segments]
