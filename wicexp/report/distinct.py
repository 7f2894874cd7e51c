"""Remove repeats without sorting, so that rows, columns and notes keep the order in which they were met."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def distinct(items: Iterable[Item]) -> list[Item]:
    """Return each item once, in the order of first occurrence."""
    return list(dict.fromkeys(items))  # A dictionary's keys keep their order, unlike a set's members.
