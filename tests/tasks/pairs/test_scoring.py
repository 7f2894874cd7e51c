"""Scoring a model on pairs."""

import shutil
from pathlib import Path

from support.running import ON_SAMPLE, QUIET, refusal, results, run, snapshot

import wicexp
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS


def test_training_prints_six_rows_and_saves_the_winner_on_dev(trained):
    rows, out = results(trained)[1:], (trained / "stdout.txt").read_text()
    (winner,) = [row for row in rows if row["chosen"]]
    assert len(rows) == 6 and winner["metrics"]["dev/accuracy"] == max(row["metrics"]["dev/accuracy"] for row in rows)
    saved = wicexp.load(trained / "model").similarity
    assert winner["params"] == {"state": saved.state, "similarity": saved.kind, "C": saved.C}
    assert "Model-labelled sample, not WiC" in out and "test (n=60)" in out and "67.4" not in out


def test_evaluate_writes_a_new_model_folder_and_leaves_the_old_one(trained):
    before = snapshot(trained)
    arguments = ["evaluate", f"model_dir={trained}/model", *ON_SAMPLE, "state=hidden", "similarity=cosine"]
    assert run(*arguments, "run_dir=run").code == 0
    (row,) = results("run")
    assert row["metrics"] == next(old["metrics"] for old in results(trained) if old["params"] == row["params"])
    assert wicexp.load("run/model").similarity.kind == "cosine" and snapshot(trained) == before
    assert "already finished" in run(*arguments, "run_dir=run").out
    assert "state was hidden" in refusal(*arguments, "state=predictor", "run_dir=run")
    assert "made by train" in refusal(*arguments, f"run_dir={trained}")
    assert "would change the model" in refusal(*arguments, f"run_dir={trained}/model/inside")


def test_test_split_stays_unread_when_asked(trained):
    shutil.copytree(SAMPLE_PAIRS, "wic")
    Path("wic/test.gold.txt").write_text("unreadable")
    arguments = ["evaluate", f"model_dir={trained}", *QUIET, "data_dir=.", "run_dir=run"]
    assert "test.gold.txt" in refusal(*arguments)
    assert run(*arguments, "task.test=false").code == 0
    assert not any(name.startswith("test/") for row in results("run") for name in row["metrics"])


def test_real_wic_is_scored_whole(trained, real_data):
    result = run("evaluate", f"model_dir={trained}", f"data_dir={real_data}", "similarity=cosine", *QUIET)
    assert result.out.lstrip().startswith("WiC") and "dev (n=638)" in result.out and "test (n=1,400)" in result.out


def test_a_saved_similarity_is_scored_elsewhere_unchanged(trained):
    arguments = ["task=pairs", f"task.path={SAMPLE_PAIRS}/test.data.txt", "similarity=saved", *QUIET, "run_dir=run"]
    assert run("evaluate", f"model_dir={trained}", *arguments).code == 0
    (winner,) = [row for row in results(trained) if row["chosen"]]
    assert results("run")[0]["metrics"]["dev/accuracy"] == winner["metrics"]["test/accuracy"]
    assert wicexp.load("run").similarity == wicexp.load(trained).similarity
