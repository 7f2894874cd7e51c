"""A way to score the sample pairs without a whole job."""

from dataclasses import replace

import pytest

import wicexp
from wicexp.tasks.base import TaskContext
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, Benchmark, read_wic


@pytest.fixture(scope="session")
def splits():
    return read_wic(SAMPLE_PAIRS, ["train", "dev", "test"])


@pytest.fixture(scope="session")
def flipped_splits(splits):
    """The same pairs with every test label turned round."""
    return splits | {"test": replace(splits["test"], labels=[not label for label in splits["test"].labels])}


@pytest.fixture(scope="session")
def score_pairs(trained):
    """A function that scores the trained biLM on some splits. It gives the selected similarity and the systems."""
    encoder = wicexp.load(trained).encoder

    def score(splits, **settings):
        task = wicexp.PairTask(name="wic")
        task.context = TaskContext(**settings)
        task.load = lambda **_: Benchmark("wic", splits)
        task.prepare()
        outcome = task.run(encoder)
        return outcome.similarity, [record for record in outcome.records if not record.is_control]

    return score
