"""Experiments on word meaning in context."""

from wicexp import _released
from wicexp.api import Model, load
from wicexp.errors import WicexpError

__all__ = ["Model", "WicexpError", "load"]

_released.install()
