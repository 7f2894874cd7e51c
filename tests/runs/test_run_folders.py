"""When a run's folder is reused, completed or refused."""

import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from support.made_up import write
from support.running import ON_SAMPLE, TINY, refusal, results, snapshot, succeed


def test_a_finished_training_does_not_stand_for_other_labels(tiny, mine):
    command = ["train", *tiny, *mine, "run_dir=run"]
    succeed(*command, "trainer.max_steps=1")
    gold = Path("mine/test.gold.txt")
    gold.write_text(gold.read_text().translate(str.maketrans("TF", "FT")))
    assert "the task's data has changed" in refusal(*command, "trainer.max_steps=1")
    assert "from step 1" in succeed(*command, "trainer.max_steps=2").err


def test_a_repeat_writes_what_is_missing(trained):
    command = ["evaluate", f"model_dir={trained}", "similarity=dot", *ON_SAMPLE, "run_dir=run"]
    succeed(*command)
    expected = results("run")
    for name in ("predictions/test.csv", "predictions.json"):
        content = Path("run", name).read_bytes()
        Path("run", name).unlink()
        succeed(*command)
        assert Path("run", name).read_bytes() == content
        assert results("run") == expected


@pytest.mark.parametrize("name", ["plots/figure.png", "predictions-wic.json", "config.yaml", "multirun.yaml"])
def test_a_run_does_not_move_into_a_folder_with_a_file_of_one_of_its_names(trained, name):
    write(f"mine/{name}", ["precious"])
    flags = ["-m"] if name == "multirun.yaml" else []
    assert "Give a new one" in refusal("evaluate", *flags, f"model_dir={trained}", *ON_SAMPLE, "run_dir=mine")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("seed=1", "seed was 0 and is now 1"),
        ("model.cells=256", "model.cells was 128"),
        ("data.min_count=2", "data.min_count"),
        ("similarity=dot", "similarity was all"),
        ("trainer.max_steps=10", "trainer.max_steps was 30 and is now 10"),
        ("trainer.max_time=00:00:01:00", "trainer.max_time"),
    ],
)
def test_finished_run_is_never_overwritten_by_another(tiny, trained, change, cause):
    before = snapshot(trained)
    assert cause in refusal("train", *tiny, "task=sample_pairs", "trainer.max_steps=30", f"run_dir={trained}", change)
    assert snapshot(trained) == before


def test_repeating_a_finished_run_shows_its_results(tiny, trained):
    before = snapshot(trained)
    printed = succeed("train", *tiny, "task=sample_pairs", "trainer.max_steps=30", f"run_dir={trained}").out
    assert "already finished" in printed
    assert "predictor" in printed
    assert snapshot(trained) == before


def test_changed_corpus_is_refused(corpus_folder):
    shutil.copytree(corpus_folder, "corpus")
    arguments = [*TINY, "data.path=corpus", "trainer.max_steps=1", "run_dir=run"]
    succeed("train", *arguments)
    Path("corpus/new.txt").write_text("One more line.")
    assert "the corpus has changed" in refusal("train", *arguments)


def test_a_folder_with_a_model_but_no_run_is_refused(tiny):
    Path("foreign/model").mkdir(parents=True)
    assert "already holds model" in refusal("train", *tiny, "run_dir=foreign")


def test_a_folder_in_which_a_job_is_running_is_refused(tiny):
    Path("busy").mkdir()
    with FileLock("busy/.lock"):
        assert "Another job is running" in refusal("train", *tiny, "run_dir=busy")


def test_a_run_from_before_a_key_existed_had_its_default(trained, tiny):
    shutil.copytree(trained, "old")
    state = json.loads(Path("old/run.json").read_text())
    del state["settings"]["model.dropout"]
    del state["checksums"]
    Path("old/run.json").write_text(json.dumps(state))
    command = ["train", *tiny, "task=sample_pairs", "trainer.max_steps=30", "run_dir=old"]
    assert "already finished" in succeed(*command).out
    assert "model.dropout was 0.0" in refusal(*command, "model.dropout=0.3")
