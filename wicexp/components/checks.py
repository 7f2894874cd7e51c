"""Checks of a setting's value. Each message names the key, the value, and what to give instead."""

import math
from collections.abc import Sequence

from wicexp.errors import WicexpError

_BYTES_PER_PARAMETER = 16
"""Training keeps four fp32 numbers for each parameter: its value, its gradient, and Adam's two moments."""
_GIGABYTE = 10**9


def require(condition: object, key: str, value: object, expected: str) -> None:
    """Refuse the setting `key=value` unless the condition is true. `expected` completes the words "give ..."."""
    if not condition:
        raise WicexpError(f"{key}={value} is not valid: give {expected}.")


def require_one_of(key: str, value: object, choices: Sequence[str]) -> None:
    """Refuse the setting `key=value` unless the value is among the choices."""
    require(value in choices, key, value, f"one of {', '.join(choices)}")


def require_positive(section: object, prefix: str, *names: str) -> None:
    """Refuse each named attribute of `section` that is neither above zero nor None. Messages show `prefix` + name."""
    for name in names:
        value = getattr(section, name)
        require(value is None or is_positive(value), prefix + name, value, "a number above 0")


def is_positive(value: object) -> bool:
    """Return whether the value is a finite number above zero. True does not count as a number."""
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf


def require_memory(parameters: int, keys: str) -> None:
    """Refuse a model that this machine has too little memory to train. `keys` names the settings to lower."""
    import psutil

    needed = _BYTES_PER_PARAMETER * parameters
    total = psutil.virtual_memory().total
    if needed > total:
        raise WicexpError(
            f"Training this model would need {needed // _GIGABYTE:,} GB of memory for its {parameters:,} parameters, "
            f"and this machine has {total // _GIGABYTE:,} GB. Lower {keys}."
        )
