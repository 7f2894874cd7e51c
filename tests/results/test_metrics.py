"""Main metrics, and their values on bootstrap samples."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import spearmanr

from wicexp.errors import WicexpError
from wicexp.results.metrics import SPEARMAN, Metric

LEMMAS = ["bank"] * 8 + ["fine"] + ["run"] * 3
SCORES = [0.0] * 8 + [1.0] + [0.5] * 3
LABELS = [0] * 12


def mean_over_groups(scores, labels, groups):
    return np.mean([scores[groups == group].mean() for group in np.unique(groups)])


def test_a_function_with_the_parameter_groups_is_given_them():
    assert Metric("mean", mean_over_groups).value(SCORES, LABELS, LEMMAS) == 0.5


def test_a_group_that_is_drawn_twice_counts_as_two_groups():
    over_lemmas = Metric("mean", mean_over_groups).resampled(SCORES, LABELS, LEMMAS)
    lemma_means = [0.0, 1.0, 0.5]
    over_items = Metric("mean", lambda scores, labels: scores.mean()).resampled(lemma_means, [0, 0, 0])
    assert over_lemmas == over_items


def test_a_function_that_needs_groups_is_refused_without_them():
    with pytest.raises(WicexpError, match="takes groups, so the task must give"):
        Metric("mean", mean_over_groups).value(SCORES, LABELS)


def test_a_parameter_groups_with_a_value_of_its_own_is_left_alone():
    metric = Metric("count", partial(lambda scores, labels, groups: groups, groups=7))
    assert metric.value(SCORES, LABELS, LEMMAS) == 7


def test_the_items_of_a_single_group_are_resampled_one_by_one():
    metric = Metric("mean", mean_over_groups)
    one_group = metric.resampled(SCORES, LABELS, ["bank"] * 12)
    assert one_group == Metric("mean", lambda scores, labels: scores.mean()).resampled(SCORES, LABELS)


def test_the_fast_bootstrap_of_spearman_agrees_with_scipy_under_ties():
    random = np.random.default_rng(0)
    scores = random.integers(8, size=40)
    ratings = scores + random.integers(8, size=40)
    groups = [str(number % 10) for number in range(40)]
    reference = Metric("spearman", lambda first, second: spearmanr(first, second).statistic)
    expected = reference.resampled(scores, ratings, groups)
    assert SPEARMAN.resampled(scores, ratings, groups) == pytest.approx(expected, abs=1e-5)
