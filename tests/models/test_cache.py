"""The cache of encoded vectors."""

import shutil
from pathlib import Path

from support.damage import assert_right_or_refused
from support.running import ON_SAMPLE, results, run


def test_cached_vectors_are_encoded_again(trained):
    def command():
        shutil.rmtree("run", ignore_errors=True)
        return run(
            "evaluate",
            f"model_dir={trained}",
            "state=hidden",
            "similarity=dot",
            *ON_SAMPLE,
            "run_dir=run",
            "cache_dir=cache",
        )

    command()
    assert_right_or_refused(sorted(Path("cache/vectors").rglob("hidden*"))[:2], command, must_work=True)


def test_a_damaged_cache_only_costs_time(trained, encodings):
    run("evaluate", f"model_dir={trained}", "similarity=dot", *ON_SAMPLE, "run_dir=first")
    for path in Path("cache/vectors").rglob("*.npy"):
        path.write_bytes(path.read_bytes()[:200])
    run("evaluate", f"model_dir={trained}", "similarity=dot", *ON_SAMPLE, "run_dir=second")
    assert len(encodings) == 6 and results("first") == results("second")
