"""The similarities, and how they are fitted and selected."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import wicexp
from wicexp.similarity.fitted import C_grid, fit_weights, unit_vectors


def pair_vectors(model, split, state):
    """The target words' (pairs, 2, width) vectors, from one sentence at a time."""
    vectors = [[model.embed([words], state)[0][index] for words, index in pair.uses] for pair in split.pairs]
    return np.array(vectors, np.float64)


def plain_dot(vectors):
    return np.einsum("ij,ij->i", vectors[:, 0], vectors[:, 1])


def plain_cosine(vectors):
    return plain_dot(vectors) / np.linalg.norm(vectors, axis=2).prod(axis=1)


@pytest.mark.parametrize("state", ["predictor", "hidden"])
def test_similarities_agree_with_a_direct_computation(trained, splits, score_pairs, state):
    model = wicexp.load(trained)
    labels = np.array(splits["train"].labels)
    train = pair_vectors(model, splits["train"], state)
    dev = pair_vectors(model, splits["dev"], state)
    for kind in ("dot", "cosine", "weighted"):
        fitted, (record,) = score_pairs(splits, state=state, similarity=kind, C=0.2)
        if kind == "weighted":
            reference = LogisticRegression(C=0.2, max_iter=2000, tol=1e-10).fit(train.prod(axis=1), labels)
            expected = reference.decision_function(dev.prod(axis=1))
        else:
            plain = plain_dot if kind == "dot" else plain_cosine
            scores = plain(train)
            accuracies = [np.mean((scores > threshold) == labels) for threshold in [-np.inf, *scores]]
            assert record.metrics["train/accuracy"] == max(accuracies)
            expected = plain(dev) - fitted.threshold
        assert fitted.margins(dev) == pytest.approx(expected, abs=1e-3)
        assert record.metrics["dev/accuracy"] == np.mean((expected > 0) == splits["dev"].labels)


@pytest.mark.parametrize("similarity", ["all", "best"])
def test_flipping_the_test_labels_changes_nothing_that_is_fitted_or_selected(
    splits, flipped_splits, score_pairs, similarity
):
    fitted, records = score_pairs(splits, state="all", similarity=similarity, C="auto")
    flipped_fitted, flipped_records = score_pairs(flipped_splits, state="all", similarity=similarity, C="auto")
    assert fitted == flipped_fitted
    for record, flipped in zip(records, flipped_records, strict=True):
        assert record.params == flipped.params
        assert record.chosen == flipped.chosen
        assert record.metrics["dev/accuracy"] == flipped.metrics["dev/accuracy"]
        assert record.metrics["test/accuracy"] == pytest.approx(1 - flipped.metrics["test/accuracy"])


def test_automatic_C_is_the_best_on_dev(trained, splits, score_pairs):
    grid = C_grid(pair_vectors(wicexp.load(trained), splits["train"], "predictor"))
    _, (automatic,) = score_pairs(splits, state="predictor", similarity="weighted", C="auto")
    _, records = score_pairs(splits, state="predictor", similarity="weighted", C=grid)
    assert len({record.metrics["dev/accuracy"] for record in records}) > 1
    assert automatic.params == max(records, key=lambda record: record.metrics["dev/accuracy"]).params


def test_very_small_vectors_are_fitted_as_well_as_large_ones():
    large = np.random.default_rng(0).normal(size=(200, 2, 8))
    labels = large.prod(axis=1)[:, 0] > 0

    def predictions(vectors):
        return fit_weights("hidden", C_grid(vectors)[-1], vectors, labels).margins(vectors) > 0

    assert np.array_equal(predictions(large / 1000), predictions(large))
    assert np.mean(predictions(large / 1000) == labels) > 0.8


def test_normalising_leaves_a_vector_of_zeros_as_it_is():
    assert unit_vectors(np.array([[3.0, 4.0], [0.0, 0.0]])).tolist() == [[0.6, 0.8], [0, 0]]
