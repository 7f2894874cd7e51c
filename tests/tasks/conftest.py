"""Fixtures that several test files here share."""

import json

import pytest
from support.made_up import Oracle
from support.running import QUIET

import wicexp


@pytest.fixture
def score(made_up):
    def evaluate(task, *overrides, encoder=None):
        found = wicexp.evaluate(encoder or Oracle(), task, *overrides, *QUIET, data_dir=made_up)
        left_out = json.loads((found.run_dir / "results.json").read_text())["tasks"][task]["left_out"]
        return found, next(record.metrics for record in found.records if record.chosen), left_out

    return evaluate
