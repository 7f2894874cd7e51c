"""Checks of a setting's value. Each message names the key, the value, and what to give instead."""

import math
from collections.abc import Sequence

from wicexp.errors import WicexpError


def require(holds: bool, key: str, value: object, expected: str) -> None:
    if not holds:
        raise WicexpError(f"{key}={value} is not valid: give {expected}.")


def require_one_of(key: str, value: object, choices: Sequence[str]) -> None:
    require(value in choices, key, value, f"one of {', '.join(choices)}")


def require_positive(section: object, prefix: str, *names: str) -> None:
    """Each of these attributes is above zero, or None."""
    for name in names:
        value = getattr(section, name)
        require(value is None or is_positive(value), prefix + name, value, "a number above 0")


def is_positive(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf


def require_memory(parameters: int, keys: str) -> None:
    """Training keeps four numbers of fp32 for each parameter: itself, its gradient, and the optimiser's two."""
    import psutil

    if (needed := 16 * parameters) > (total := psutil.virtual_memory().total):
        raise WicexpError(
            f"Training this model would need {needed // 10**9:,} GB of memory for its {parameters:,} parameters, and "
            f"this machine has {total // 10**9:,} GB. Lower {keys}."
        )
