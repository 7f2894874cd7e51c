"""Runs that are made up in memory, so that a test chooses every figure and trains nothing."""

import zlib
from pathlib import Path

import numpy as np
import pytest

from wicexp.results.metrics import ACCURACY, SPEARMAN
from wicexp.results.predictions import SplitPredictions
from wicexp.results.provenance import Provenance
from wicexp.results.records import Record, TaskInfo
from wicexp.results.stored_runs import Run
from wicexp.tasks.scores import add_system

ITEMS = 200


def made_up_scores(labels, quality, name):
    """Return yes-or-no scores with just this accuracy, or else ratings with more noise the lower the quality is."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if isinstance(labels[0], bool):
        is_right = random.permutation(ITEMS) < round(quality * ITEMS)
        return np.where(is_right == np.array(labels), 1.0, -1.0).tolist()
    return (quality * np.array(labels) + (1 - quality) * random.permutation(labels)).tolist()


@pytest.fixture(scope="module")
def _without_rendering():
    """Plots are drawn and not rendered, which is most of a report's cost, for modules that look at none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wicexp.io.plotting.render", lambda *arguments: b"")
        yield


@pytest.fixture
def make_run():
    def make(name, states, *, task="pairs", seed=0, settings=None, baselines=None, is_graded=False, published=()):
        """`states` and `baselines` give a quality on dev and one on test for each name."""
        metric = SPEARMAN if is_graded else ACCURACY
        labels = [float(item) if is_graded else item % 2 == 0 for item in range(ITEMS)]
        predictions = {split: SplitPredictions(labels, []) for split in ("dev", "test")}
        systems = [({"state": state, "similarity": "cosine"}, qualities) for state, qualities in states.items()]
        systems += [({"control": baseline}, qualities) for baseline, qualities in (baselines or {}).items()]
        records = []
        for params, qualities in systems:
            metrics = {}
            for split, quality in zip(predictions, qualities, strict=True):
                owner = "" if "control" in params else f"{name} {seed}"
                scores = made_up_scores(labels, quality, f"{owner} {params} {split}")
                metrics |= add_system(predictions[split], scores, metric, split)
            records.append(Record(task, params, metrics))
        settings = settings or {"model.width": 2}
        model_id = f"{name} {seed} {settings}"
        provenance = Provenance(model_id, name, seed, "corpus", settings)
        info = TaskInfo(task, metric.name, in_percent=metric.in_percent, published=list(published))
        return Run(Path(model_id), provenance, records, predictions, stored_info=info)

    return make
