"""The test, the effect size and the intervals of a change, on vectors from known distributions."""

from itertools import combinations

import numpy as np
import pytest

from wicexp.analysis.effect_size import effect_size
from wicexp.analysis.permutation import permutation_p_value
from wicexp.analysis.turning_point import clearest_split, possible_splits
from wicexp.data.index.periods import Periods
from wicexp.similarity import neighbours
from wicexp.similarity.fitted import unit_vectors

PERIODS = Periods(["1", "2", "3", "4"], is_ordered=True)


def uses_of_similar_texts(generator, texts=24, uses=4):
    vectors = np.repeat(generator.normal(size=(texts, 5)), uses, axis=0) + 0.3 * generator.normal(
        size=(texts * uses, 5)
    )
    documents = np.repeat(np.arange(texts), uses)
    return unit_vectors(vectors), documents % 4, documents


def test_p_values_hold_where_the_uses_of_one_text_are_alike_and_the_split_is_chosen():
    generator = np.random.default_rng(0)
    p_values = []
    for seed in range(100):
        vectors, periods, documents = uses_of_similar_texts(generator)
        splits = possible_splits(PERIODS, np.bincount(periods))
        p_values.append(permutation_p_value(vectors, periods, documents, splits, seed))
    assert 3 <= np.sum(np.array(p_values) < 0.1) <= 17


def test_a_p_value_is_never_below_what_the_number_of_documents_allows():
    vectors, periods, documents = uses_of_similar_texts(np.random.default_rng(0), texts=12)
    vectors[periods >= 2] += 100
    splits = possible_splits(PERIODS, np.bincount(periods))
    assert 2 / 924 <= permutation_p_value(vectors, periods, documents, splits, seed=0) < 0.01


def test_a_step_is_dated_to_its_period_in_spite_of_a_drift():
    generator = np.random.default_rng(0)
    periods = np.arange(400) % 10
    has_new_sense = (periods >= 7) & (generator.random(400) < 0.35)
    vectors = np.eye(8)[has_new_sense.astype(int)] + 0.15 * generator.normal(size=(400, 8))
    vectors[:, 2] += 0.1 * periods
    splits = possible_splits(Periods(list("0123456789"), is_ordered=True), np.bincount(periods))
    assert clearest_split(unit_vectors(vectors), periods, np.arange(400), splits, is_ordered=True).argmax() == 7


def test_the_neighbour_distance_is_the_mean_over_all_draws_of_candidates():
    vectors = unit_vectors(np.random.default_rng(0).normal(size=(11, 3)))
    is_later = np.arange(11) >= 5
    documents = np.array([0, 0, 1, 2, 3, 4, 4, 5, 6, 7, 8])

    def nearest(row, side):
        others = np.flatnonzero((is_later == side) & (documents != documents[row]))
        return np.mean([(vectors[list(draw)] @ vectors[row]).max() for draw in combinations(others, 2)])

    def excess(side):
        cosines = np.array([nearest(row, side) for row in range(11)])
        return cosines[is_later == side].mean() - cosines[is_later != side].mean()

    both = neighbours.novelty_and_loss(vectors, is_later, documents, candidates=2)
    assert both == pytest.approx((excess(False), excess(True)))


def test_the_interval_covers_the_change_of_a_far_larger_sample():
    generator = np.random.default_rng(0)

    def sample(size):
        is_later = generator.random(size) < 0.5
        has_new_sense = is_later & (generator.random(size) < 0.35)
        vectors = np.eye(6)[has_new_sense.astype(int)] + 0.2 * generator.normal(size=(size, 6))
        return unit_vectors(vectors), is_later, np.arange(size)

    true_change = neighbours.neighbour_distance(*sample(6000))
    sizes = [effect_size(*sample(100)) for _ in range(20)]
    assert sum(size.low <= true_change <= size.high for size in sizes) >= 17
    assert np.median([size.low for size in sizes]) > 0
