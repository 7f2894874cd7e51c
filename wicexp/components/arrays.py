"""Check the numbers that a part returns, before they can turn into a wrong figure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.errors import WicexpError


def as_array(value: Any, part: str, expected: str, dtype: Any = np.float64) -> NDArray[Any]:
    """Take an array, a tensor on any device, or lists of numbers."""
    numbers = value.detach().cpu().double().numpy() if hasattr(value, "detach") else value
    try:
        if numbers is not None:
            return np.asarray(numbers, dtype)
    except (TypeError, ValueError):
        pass
    raise WicexpError(f"{part} returned {type(value).__name__}, which is no array of numbers. It must give {expected}.")


def checked(value: Any, shape: tuple[int, ...], part: str, expected: str, dtype: Any = np.float64) -> NDArray[Any]:
    array = as_array(value, part, expected, dtype)
    if array.shape != shape:
        raise WicexpError(f"{part} returned the shape {array.shape}. It must give {expected}: {shape}.")
    if not np.isfinite(array).all():
        raise WicexpError(f"{part} returned NaN or infinite numbers. It must give {expected}, and all finite.")
    return array
