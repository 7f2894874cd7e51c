"""A run's config.yaml runs it again."""

from pathlib import Path

import pytest
from omegaconf import OmegaConf
from support.running import EXAMPLES, QUIET, refusal, results, same_weights, succeed

from wicexp.config.identity import config_yaml
from wicexp.config.job import compose_job
from wicexp.config.schema import EvaluateConfig
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

CHEAP_SCORING = ["state=hidden", "similarity=cosine", *QUIET]
TWO_TASKS = ["task=[sample_pairs,pairs]", f"task.path={SAMPLE_PAIRS / 'dev.data.txt'}", "task.folds=3"]


def saved_config(folder):
    return ["--config-path", Path(folder).resolve(), "--config-name", "config"]


def scores(folder):
    """Return the records of the tasks. That of the training has its speed, which differs between any two runs."""
    return [record for record in results(folder) if record["task"] not in ("lm", "training")]


def validation(folder):
    return {name: value for name, value in results(folder)[0]["metrics"].items() if name.startswith("valid/")}


def test_a_training_with_several_tasks_gives_the_same_weights_and_scores(tiny):
    succeed("train", *tiny, *TWO_TASKS, *CHEAP_SCORING, "seed=3", "trainer.max_steps=3", "run_dir=first")
    succeed("train", *saved_config("first"), "run_dir=again")
    assert same_weights("first", "again")
    assert {record["task"] for record in scores("again")} == {"sample_pairs", "pairs"}
    assert scores("again") == scores("first")
    assert sorted(path.name for path in Path().iterdir()) == ["again", "first"]


def test_continued_pretraining_keeps_the_settings_that_it_did_not_inherit(trained, corpus_folder):
    settings = [f"data.path={corpus_folder}", "optimizer.lr=0.05", "trainer.max_steps=2", "task=none", *QUIET]
    succeed("train", f"model_dir={trained}", *settings, "run_dir=first")
    succeed("train", *saved_config("first"), "run_dir=again")
    assert same_weights("first", "again")


@pytest.mark.parametrize("command", ["evaluate", "sweep"])
def test_scoring_gives_the_same_results_file(trained, command):
    succeed(command, f"model_dir={trained}", "task=sample_pairs", *CHEAP_SCORING, "run_dir=first")
    succeed(command, *saved_config("first"), "run_dir=again")
    assert Path("again/results.json").read_text() == Path("first/results.json").read_text()


def test_a_sweep_that_trains_its_models_trains_them_again(tiny):
    succeed("sweep", *tiny, "task=sample_pairs", *CHEAP_SCORING, "seeds=[4]", "trainer.max_steps=2", "run_dir=first")
    succeed("sweep", *saved_config("first"), "run_dir=again")
    assert same_weights("first/train-seed-4", "again/train-seed-4")
    assert results("again/seed-4") == results("first/seed-4")


@pytest.mark.usefixtures("_forget_modules")
def test_a_users_task_is_found_through_config_dir_and_keeps_its_title(trained):
    config_dir = ["--config-dir", EXAMPLES / "ratings"]
    succeed("evaluate", *config_dir, f"model_dir={trained}", "task=ratings", *CHEAP_SCORING, "run_dir=first")
    succeed("evaluate", *config_dir, *saved_config("first"), "run_dir=again")
    assert Path("again/results.json").read_text() == Path("first/results.json").read_text()


@pytest.mark.usefixtures("_forget_modules")
@pytest.mark.parametrize(
    ("config_dir", "choices"),
    [(EXAMPLES / "gru", "model=gru"), (EXAMPLES, "optimizer=adamw callbacks=weight_norm logger=csv model.negatives=8")],
    ids=["model", "optimizer, callback and logger"],
)
def test_a_training_with_a_users_components_gives_the_same_validation(corpus_folder, config_dir, choices):
    settings = [f"data.path={corpus_folder}", "data.batch_size=8", "task=none", "trainer.max_steps=2", *QUIET]
    succeed("train", "--config-dir", config_dir, *settings, *choices.split(), "model.width=8", "run_dir=first")
    succeed("train", "--config-dir", config_dir, *saved_config("first"), "run_dir=again")
    assert validation("first")
    assert validation("again") == validation("first")


def test_a_saved_config_takes_overrides_and_a_multirun(trained):
    succeed("evaluate", f"model_dir={trained}", *TWO_TASKS, *CHEAP_SCORING, "run_dir=first")
    succeed("evaluate", *saved_config("first"), "-m", "task.pairs.folds=3,4", "run_dir=grid")
    assert results("grid/0") == results("first")
    assert results("grid/1") != results("first")


def test_another_commands_config_is_refused(trained):
    assert "saved by wicexp train" in refusal("evaluate", *saved_config(trained), "run_dir=again")


def test_a_value_that_looks_like_a_reference_is_saved_as_it_is():
    config = compose_job(EvaluateConfig, [], {"model_dir": "models/${odd}"})
    assert OmegaConf.create(config_yaml(config, "evaluate")).model_dir == "models/${odd}"
