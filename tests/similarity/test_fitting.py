"""The similarities, and how they are fitted and chosen."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import wicexp
from wicexp.similarity.fitted import C_grid, fit_weights
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, Benchmark, read_wic
from wicexp.tasks.pairs.scoring import PairScorer
from wicexp.tasks.vectors import focus_vectors

SPLITS = read_wic(SAMPLE_PAIRS, ["train", "dev", "test"])


def focus(model, split, state):
    sides = zip(*(pair.uses for pair in SPLITS[split].pairs), strict=True)
    return [np.array([model.embed([use.words], state)[0][use.focus] for use in side], np.float64) for side in sides]


@pytest.mark.parametrize("state", ["predictor", "hidden"])
def test_similarities_agree_with_a_direct_computation(trained, state):
    model, labels = wicexp.load(trained), np.array(SPLITS["train"].labels)
    (a, b), (c, d) = focus(model, "train", state), focus(model, "dev", state)
    direct = {
        "dot": lambda x, y: np.einsum("ij,ij->i", x, y),
        "cosine": lambda x, y: np.einsum("ij,ij->i", x, y) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1),
    }
    for kind in ("dot", "cosine", "weighted"):
        outcome = PairScorer(Benchmark("wic", SPLITS), state, kind, 0.2).run(model.encoder)
        fitted, metrics = outcome.similarity, outcome.records[0].metrics
        if kind == "weighted":
            expected = LogisticRegression(C=0.2, max_iter=2000, tol=1e-10).fit(a * b, labels).decision_function(c * d)
        else:
            scores = direct[kind](a, b)
            assert metrics["train/accuracy"] == max(np.mean((scores > cut) == labels) for cut in [-np.inf, *scores])
            expected = direct[kind](c, d) - fitted.threshold
        assert fitted.scores(np.stack([c, d], axis=1)) - fitted.threshold == pytest.approx(expected, abs=1e-3)
        assert metrics["dev/accuracy"] == np.mean((expected > 0) == SPLITS["dev"].labels)


def test_flipping_the_test_labels_changes_nothing_that_is_fitted_or_chosen(trained):
    flipped = SPLITS | {"test": replace(SPLITS["test"], labels=[not label for label in SPLITS["test"].labels])}
    encoder = wicexp.load(trained).encoder
    first, second = (
        PairScorer(Benchmark("wic", splits), "all", "all", "auto").run(encoder) for splits in (SPLITS, flipped)
    )
    assert first.similarity == second.similarity
    for one, other in zip(first.records, second.records, strict=True):
        assert (one.params, one.chosen, one.metrics["dev/accuracy"]) == (
            other.params,
            other.chosen,
            other.metrics["dev/accuracy"],
        )
        assert one.metrics["test/accuracy"] == pytest.approx(1 - other.metrics["test/accuracy"])


def test_automatic_C_is_the_best_on_dev(trained):
    encoder, benchmark = wicexp.load(trained).encoder, Benchmark("wic", SPLITS)
    grid = C_grid(focus_vectors(encoder, SPLITS["train"].pairs, ["predictor"])["predictor"])
    (auto,), each = (PairScorer(benchmark, "predictor", "weighted", C).run(encoder).records for C in ("auto", grid))
    assert len({record.metrics["dev/accuracy"] for record in each}) > 1
    assert auto.params == max(each, key=lambda record: record.metrics["dev/accuracy"]).params


def test_very_small_vectors_are_fitted_as_well_as_large_ones():
    large = np.random.default_rng(0).normal(size=(200, 2, 8))
    labels, small = large.prod(1)[:, 0] > 0, large / 1000
    fits = [fit_weights("hidden", C_grid(vectors)[-1], vectors, labels).same(vectors) for vectors in (large, small)]
    assert np.array_equal(*fits) and np.mean(fits[1] == labels) > 0.8
