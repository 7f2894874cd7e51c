"""Overrides that add a key with a plus."""

from support.running import ON_SAMPLE, results, succeed


def test_keys_with_a_plus_work(trained):
    result = succeed("evaluate", f"model_dir={trained}", *ON_SAMPLE, "+task.folds=3", "+task.epochs=3", "run_dir=run")
    assert "task.epochs has no effect" in result.err
    assert results("run") == results(trained)[1:]
