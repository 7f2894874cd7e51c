"""The cache of encoded vectors."""

from pathlib import Path

import numpy as np
from support.damage import damages
from support.running import ON_SAMPLE, results, succeed

import wicexp
from wicexp.models.cache import cached_arrays

VECTORS = np.arange(4000, dtype=np.float32).reshape(-1, 4)


class WithDigest(wicexp.Encoder):
    digest = "fixed"


def test_only_an_array_that_is_damaged_or_missing_is_computed():
    computed = []

    def compute(names):
        computed.extend(names)
        return dict.fromkeys(names, VECTORS)

    def read():
        return cached_arrays(WithDigest(), "text", ["hidden", "predictor"], compute, Path("cache"))

    read()
    assert computed == ["hidden", "predictor"]
    (path,) = Path("cache").rglob("hidden.npy")
    for damaged in damages(path.read_bytes(), is_json=False, seed=0):
        path.write_bytes(damaged)
        computed.clear()
        assert np.array_equal(read()["hidden"], VECTORS)
        assert computed == ["hidden"]


def test_a_damaged_cache_only_costs_a_run_time(trained, encodings):
    command = ["evaluate", f"model_dir={trained}", "similarity=dot", *ON_SAMPLE]
    succeed(*command, "run_dir=first")
    encodings_of_one_run = len(encodings)
    assert encodings_of_one_run > 0
    for path in Path("cache/vectors").rglob("*.npy"):
        path.write_bytes(path.read_bytes()[:200])
    succeed(*command, "run_dir=second")
    assert len(encodings) == 2 * encodings_of_one_run
    assert results("first") == results("second")
