"""Paired tests between systems, corrected for multiple comparisons. Hiding a row never eases the correction."""

from collections.abc import Sequence
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

from wicexp.report.section import Section
from wicexp.report.systems import System
from wicexp.results.stats import holm, paired_bootstrap, paired_test

LEVEL = 0.05
"""A difference is significant where its corrected p-value is below this."""

Comparison = tuple[System, System]


class Difference(NamedTuple):
    """The first system's score minus the second's, with its 95% interval and its two-sided p-value."""

    size: float
    low: float
    high: float
    p: float


class CorrectedTest(NamedTuple):
    """The result of one of several comparisons."""

    first: System
    second: System
    difference: Difference
    corrected_p: float

    @property
    def is_significant(self) -> bool:
        """Whether the difference is significant after the correction."""
        return self.corrected_p < LEVEL

    @property
    def first_is_better(self) -> bool:
        """Whether the difference, significant or not, favours the first system."""
        return (self.difference.size > 0) == self.first.info.higher_is_better


def paired_difference(first: System, second: System, split: str) -> Difference | None:
    """Compare two systems by the exact test where they predict yes or no, and else by the paired bootstrap.

    Returns None where either lacks saved predictions on the split.
    """
    first_correct = first.correct(split)
    second_correct = second.correct(split)
    if first_correct is not None and second_correct is not None:
        size, low, high, p = paired_test(first_correct, second_correct)
        return Difference(size, low, high, p)
    first_resampled = first.resampled(split)
    second_resampled = second.resampled(split)
    if first_resampled is not None and second_resampled is not None:
        low, high, p = paired_bootstrap(first_resampled, second_resampled)
        return Difference(first.mean(split) - second.mean(split), low, high, p)
    return None


def corrected_tests(comparisons: Sequence[Comparison], split: str) -> list[CorrectedTest]:
    """Test each comparison that has saved predictions, and correct their p-values together by Holm's method."""
    differences = {}
    for first, second in comparisons:
        difference = paired_difference(first, second, split)
        if difference:
            differences[first, second] = difference
    corrected = holm([difference.p for difference in differences.values()])
    return [
        CorrectedTest(first, second, differences[first, second], corrected_p)
        for (first, second), corrected_p in zip(differences, corrected, strict=True)
    ]


def selected_against_the_rest(section: Section) -> list[CorrectedTest]:
    """Test the system that was selected on dev against every other main row, hidden or not."""
    comparisons = [(section.selected, other) for other in section.all_main if other is not section.selected]
    return corrected_tests(comparisons, section.reported_split)


def corrected_p_of_all_pairs(section: Section) -> dict[frozenset[System], float]:
    """Return the corrected p-value for each pair of a task's models and baselines, hidden or not.

    A leaderboard tests against the best score on test, which is known only afterwards. So it corrects for all pairs.
    """
    split = section.reported_split
    p_values = {}
    for first, second in combinations(section.selected_of_each_subject, 2):
        difference = paired_difference(first, second, split)
        if difference:
            p_values[frozenset([first, second])] = min(difference.p, _normal_tail(first, second, split))
    corrected = holm(list(p_values.values()))
    return dict(zip(p_values, corrected, strict=True))


def _normal_tail(first: System, second: System, split: str) -> float:
    """Return the p-value under a normal approximation where no bootstrap sample reverses a difference, and else 1.

    A thousand samples give no p-value below 0.002. Without this approximation, Holm's correction over more than 25
    pairs could find no difference significant.
    """
    first_resampled = first.resampled(split)
    second_resampled = second.resampled(split)
    if first_resampled is None or second_resampled is None:
        return 1.0
    differences = first_resampled.mean(axis=0) - second_resampled.mean(axis=0)
    is_never_reversed = (differences > 0).all() or (differences < 0).all()
    if not is_never_reversed or differences.std() == 0:
        return 1.0
    return 2 * NormalDist().cdf(-abs(differences.mean()) / differences.std())
