"""Scoring a model on pairs."""

import shutil
from pathlib import Path

from support.running import ON_SAMPLE, QUIET, refusal, results, snapshot, succeed, table

import wicexp
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

ONE_SYSTEM = ["state=hidden", "similarity=cosine"]


def selected_row(folder):
    (row,) = [row for row in results(folder) if row["chosen"]]
    return row


def test_training_scores_six_systems_and_saves_the_one_that_is_best_on_dev(trained):
    rows = [row for row in results(trained) if row["task"] == "sample_pairs"]
    assert len(rows) == 6
    selected = selected_row(trained)
    assert selected["metrics"]["dev/accuracy"] == max(row["metrics"]["dev/accuracy"] for row in rows)
    saved = wicexp.load(trained / "model").similarity
    assert selected["params"] == {"state": saved.state, "similarity": saved.kind, "C": saved.C}


def test_the_table_of_the_sample_says_that_it_is_not_wic(trained):
    out = (trained / "stdout.txt").read_text()
    assert "Model-labelled sample, not WiC" in out
    assert "test (n=60)" in out
    assert "67.4" not in out


def test_evaluate_writes_a_new_model_folder_and_leaves_the_old_one(trained):
    before = snapshot(trained)
    arguments = ["evaluate", f"model_dir={trained}/model", *ON_SAMPLE, *ONE_SYSTEM]
    succeed(*arguments, "run_dir=run")
    (row,) = results("run")
    assert row["metrics"] == next(old["metrics"] for old in results(trained) if old["params"] == row["params"])
    assert wicexp.load("run/model").similarity.kind == "cosine"
    assert snapshot(trained) == before
    assert "already finished" in succeed(*arguments, "run_dir=run").out
    assert "state was hidden" in refusal(*arguments, "state=predictor", "run_dir=run")
    assert "made by train" in refusal(*arguments, f"run_dir={trained}")
    assert "would change the model" in refusal(*arguments, f"run_dir={trained}/model/inside")


def test_test_split_stays_unread_when_asked(trained):
    shutil.copytree(SAMPLE_PAIRS, "wic")
    Path("wic/test.gold.txt").write_text("unreadable")
    arguments = ["evaluate", f"model_dir={trained}", *ONE_SYSTEM, *QUIET, "data_dir=.", "run_dir=run"]
    assert "test.gold.txt" in refusal(*arguments)
    succeed(*arguments, "task.test=false")
    assert not any(name.startswith("test/") for name in selected_row("run")["metrics"])


def test_a_test_split_without_labels_gets_predictions_and_no_figure(trained):
    shutil.copytree(SAMPLE_PAIRS, "wic", ignore=shutil.ignore_patterns("test.gold.txt"))
    result = succeed("evaluate", f"model_dir={trained}", *ONE_SYSTEM, *QUIET, "data_dir=.", "run_dir=run")
    assert "has no labelled test split" in result.err
    assert not any(name.startswith("test/") for name in selected_row("run")["metrics"])
    assert len(table("run/predictions/test.csv")) == 60


def test_real_wic_is_scored_whole(trained, real_data):
    out = succeed("evaluate", f"model_dir={trained}", f"data_dir={real_data}", *ONE_SYSTEM, *QUIET).out
    assert out.lstrip().startswith("WiC")
    assert "dev (n=638)" in out
    assert "test (n=1,400)" in out


def test_a_saved_similarity_is_scored_elsewhere_unchanged(trained):
    arguments = ["task=pairs", f"task.path={SAMPLE_PAIRS}/test.data.txt", "similarity=saved", *QUIET, "run_dir=run"]
    succeed("evaluate", f"model_dir={trained}", *arguments)
    assert selected_row("run")["metrics"]["dev/accuracy"] == selected_row(trained)["metrics"]["test/accuracy"]
    assert wicexp.load("run").similarity == wicexp.load(trained).similarity


def test_later_tasks_get_the_state_whose_cosine_is_best_on_train_and_dev_together(trained):
    def record(state, similarity, train, dev, **params):
        metrics = {"train/accuracy": train, "train/n": 300, "dev/accuracy": dev, "dev/n": 100}
        return wicexp.Record("wic", {"state": state, "similarity": similarity, **params}, metrics)

    records = [
        record("hidden", "cosine", train=0.55, dev=0.7),
        record("hidden", "dot", train=0.9, dev=0.9),
        record("hidden", "cosine", train=0.9, dev=0.9, control="untrained"),
        record("predictor", "cosine", train=0.65, dev=0.6),
    ]
    assert wicexp.PairTask().select_state(wicexp.Outcome(records), wicexp.load(trained).encoder) == "predictor"
