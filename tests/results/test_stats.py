"""The statistics, against outside implementations."""

import numpy as np
import pytest
from scipy import stats as scipy_stats
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve

from wicexp.results import stats
from wicexp.results.records import accuracy_metrics
from wicexp.similarity.calibration import fit_platt_slope


@pytest.mark.parametrize("seed", range(6))
def test_one_seed_a_side_is_mcnemars_exact_test(seed):
    tables = pytest.importorskip("statsmodels.stats.contingency_tables")
    draws = np.random.default_rng(seed).random((2, 1, 1400))
    first = draws[0] < 0.6 + 0.02 * seed
    second = draws[1] < 0.6
    counts = [[np.sum(first & second), np.sum(first & ~second)], [np.sum(~first & second), np.sum(~first & ~second)]]
    gain, low, high, p = stats.paired_test(first, second)
    assert p == pytest.approx(tables.mcnemar(counts, exact=True).pvalue, rel=1e-9)
    expected = scipy_stats.ttest_rel(first[0] * 1.0, second[0] * 1.0).confidence_interval()
    assert (gain, low, high) == pytest.approx((first.mean() - second.mean(), *expected), abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_several_seeds_agree_with_scipys_exact_permutation_test(seed):
    random = np.random.default_rng(seed)
    first = random.random((3, 12)) < 0.7
    second = random.random((2, 12)) < 0.5
    gains = 2 * first.sum(0) - 3 * second.sum(0)
    expected = scipy_stats.permutation_test([gains], np.sum, permutation_type="samples", n_resamples=np.inf)
    assert stats.paired_test(first, second).p_value == pytest.approx(expected.pvalue)


def test_a_system_does_not_differ_from_itself():
    right = np.random.default_rng(0).random((2, 50)) < 0.5
    assert stats.paired_test(right, right) == (0, 0, 0, 1)


def test_holm_agrees_with_statsmodels():
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    p_values = [0.04, 0.001, 0.03, 0.03, 0.9, 0.011]
    assert stats.holm(p_values) == pytest.approx(multitest.multipletests(p_values, method="holm")[1])
    assert stats.holm([]) == []


def test_reliability_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    probabilities = random.random(500)
    labels = random.random(500) < probabilities**2
    true_shares, mean_probabilities = calibration_curve(labels, probabilities, n_bins=10)
    bins = stats.reliability_bins(probabilities, labels)
    assert [each.probability for each in bins] == pytest.approx(mean_probabilities)
    assert [each.true_share for each in bins] == pytest.approx(true_shares)
    assert stats.calibration_error(probabilities, labels) == pytest.approx(1 / 6, abs=0.03)


def test_calibration_finds_the_true_slope_and_never_flips_a_prediction():
    random = np.random.default_rng(0)
    margins = random.normal(size=20_000) / 100
    labels = random.random(20_000) < stats.logistic(150 * margins)
    assert fit_platt_slope(margins, labels) == pytest.approx(150, rel=0.05)
    assert 0 < fit_platt_slope(margins, ~labels) < 1
    assert np.isfinite(fit_platt_slope(margins[:4], margins[:4] > 0))


@pytest.mark.parametrize(("right", "n"), [(857, 1400), (0, 10), (10, 10)])
def test_interval_is_wilsons(right, n):
    metrics = accuracy_metrics("test", right, n)
    expected = binomtest(right, n).proportion_ci(method="wilson")
    assert (metrics["test/accuracy_low"], metrics["test/accuracy_high"]) == pytest.approx(tuple(expected))
