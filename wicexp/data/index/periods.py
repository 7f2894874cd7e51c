"""Turn the values of a metadata field into ordered periods, or else into categories."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from wicexp.errors import WicexpError

_YEAR = re.compile(r"(?<!\d)(1\d{3}|20\d{2})(?!\d)")
_COMPACT_DATE = re.compile(r"(1\d{3}|20\d{2})(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])")
_EARLY_YEAR = re.compile(r"0?([5-9]\d\d)(?:-\d\d-\d\d)?")
_WORDS_IN_A_DATE = re.compile(
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"|(?<=\d)(?:st|nd|rd|th|s|t|z)|\b(?:c|ca|circa|am|pm|utc|gmt)\b",
    re.I,
)
_NUMBER = re.compile(r"(\d+)")
_LEAST_SHARE_OF_DATES = 0.8
"""A field gives periods if this share of the documents has a date in it. Values such as "n.d." count as missing."""
_NAME_OF_A_DATE = re.compile("year|date|datum|jahr|année|fecha", re.I)


class Periods(NamedTuple):
    """The groups that documents are divided into. They are periods in order of time, or categories without an order."""

    names: list[str]
    is_ordered: bool
    years_in_a_period: int = 0
    """0 if the groups are not made of years."""

    @property
    def are_years(self) -> bool:
        """Whether each period is named by its first year."""
        return self.years_in_a_period > 0

    def describe(self, name: str) -> str:
        """Return a period for use in a sentence, such as "1950–1974" or "the new corpus"."""
        if self.years_in_a_period > 1:
            return f"{name}–{int(name) + self.years_in_a_period - 1}"
        return f"the {name} corpus" if self.is_ordered and not self.are_years else name


def year_of(value: str) -> int | None:
    """Return the year of a date such as 1865, 1865-07-04, 4.7.1865, 1860s or "July 4, 1865", or else None."""
    value = value.strip()
    if any(character.isalpha() for character in _WORDS_IN_A_DATE.sub("", value)):
        return None
    match = _COMPACT_DATE.fullmatch(value) or _EARLY_YEAR.fullmatch(value) or _YEAR.search(value)
    return int(match[1]) if match else None


def years_in(values: Iterable[str], field: str) -> dict[str, int]:
    """Return the year of each value that has one. The field's name says how hard to look."""
    years = {}
    for value in set(values):
        year = year_of(value)
        if year is None and field in ("file", "folder"):
            name, _, _ = PurePath(value).name.partition(".")
            year = year_of(name)
        if year is None and _NAME_OF_A_DATE.search(field) and (match := _YEAR.search(value)):
            year = int(match[1])
        if year is not None:
            years[value] = year
    return years


def divide(values: Sequence[str], field: str, years_in_a_period: int | None) -> tuple[Periods, dict[str, int]]:
    """Return the periods that the values fall in, and the index of each value's period. A missing value has none."""
    filled_values = [value for value in values if value]
    distinct_values = set(filled_values)
    years = years_in(distinct_values, field)
    dated_count = sum(value in years for value in filled_values)
    is_named_as_a_date = bool(years and _NAME_OF_A_DATE.search(field))
    if dated_count < _LEAST_SHARE_OF_DATES * len(filled_values) and not is_named_as_a_date:
        if years_in_a_period:
            example = min(distinct_values - years.keys())
            raise WicexpError(f"--bin counts years, but {field} has values such as {example!r:.60}, which is no date.")
        names = sorted(distinct_values, key=_natural_order)
        return Periods(names, is_ordered=False), {name: index for index, name in enumerate(names)}

    length = years_in_a_period or 1
    first_years = {value: year // length * length for value, year in years.items()}
    index_by_year = {year: index for index, year in enumerate(sorted(set(first_years.values())))}
    periods = Periods([str(year) for year in index_by_year], is_ordered=True, years_in_a_period=length)
    return periods, {value: index_by_year[year] for value, year in first_years.items()}


def _natural_order(name: str) -> list[str]:
    """Return a key by which "part 2" comes before "part 10"."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in _NUMBER.split(name)]
