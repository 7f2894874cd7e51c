"""Check the numbers that a component returns, before they can turn into a wrong score."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wicexp.errors import WicexpError


def as_array(value: object, producer: str, expected: str, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Convert an array, a tensor on any device, or lists of numbers to a NumPy array.

    The message for any other value names its `producer`, such as "The encoder A", and says what was `expected`.
    """
    message = f"{producer} returned {type(value).__name__}, which is no array of numbers. It must give {expected}."
    if value is None:  # NumPy would turn None into NaN.
        raise WicexpError(message)
    if hasattr(value, "detach"):  # This recognises a tensor without importing PyTorch.
        value = value.detach().cpu().double().numpy()
    try:
        return np.asarray(value, dtype)
    except (TypeError, ValueError) as error:
        raise WicexpError(message) from error


def checked_array(
    value: object, shape: tuple[int, ...], producer: str, expected: str, dtype: DTypeLike = np.float64
) -> NDArray[Any]:
    """Convert a value as `as_array` does, and refuse it unless it has this shape and only finite numbers."""
    array = as_array(value, producer, expected, dtype)
    if array.shape != shape:
        raise WicexpError(f"{producer} returned the shape {array.shape}. It must give {expected}: {shape}.")
    if not np.isfinite(array).all():
        raise WicexpError(f"{producer} returned NaN or infinite numbers. It must give {expected}, and all finite.")
    return array
