"""How overrides and keywords are read."""

from pathlib import Path

import pytest

import wicexp
from wicexp.config.job import compose_job
from wicexp.config.schema import TrainConfig


def train_config(*overrides, **settings):
    return compose_job(TrainConfig, overrides, settings)


@pytest.mark.parametrize("plus", ["", "+", "++"])
def test_a_components_key_works_with_or_without_a_plus_whatever_its_file_lists(plus):
    (task,) = train_config("task=sample_pairs", f"{plus}task.folds=3", f"{plus}task.test=false").tasks
    assert (task.folds, task.test) == (3, False)


def test_a_number_is_taken_as_text_where_the_setting_is_text():
    config = train_config("data.path=2020", "trainer.precision=32", "run_dir=1", "data.pairs=[]", "task.path=7")
    assert (config.data.path, config.trainer.precision, config.run_dir) == ("2020", "32", "1")
    assert config.tasks[0].path == "7"


@pytest.mark.parametrize(("text", "is_offline"), [("1", True), ("True", True), ("0", False), ("false", False)])
def test_an_environment_variable_gives_a_flag(monkeypatch, text, is_offline):
    monkeypatch.setenv("WICEXP_OFFLINE", text)
    assert train_config().paths.offline is is_offline


def test_an_int_stays_apart_from_a_float_where_lightning_tells_them_apart():
    trainer = train_config("trainer.val_check_interval=1.0", "trainer.limit_val_batches=1").trainer
    assert type(trainer.val_check_interval) is float
    assert type(trainer.limit_val_batches) is int


def test_a_dictionary_changes_only_its_own_keys():
    config = train_config("trainer.max_epochs=2", trainer={"max_steps": 5}, data={"weights": {"books": 3}})
    assert (config.trainer.max_epochs, config.trainer.max_steps) == (2, 5)
    assert config.data.weights == {"wikipedia": 1, "books": 3}
    assert "trainer.max_steps" in config.overridden_keys
    assert "trainer" not in config.overridden_keys


def test_a_path_object_is_taken_as_text():
    assert train_config(data={"path": Path("corpus")}).data.path == "corpus"


class Scaled(wicexp.Trainable):
    def __init__(self, width=1):
        self.width = width

    def start(self, context):
        raise NotImplementedError


def test_an_override_reaches_a_class_that_is_passed_as_a_keyword():
    assert train_config("model.width=6", model=Scaled).model.width == 6
    assert train_config(model=Scaled).model.width == 1


def test_an_override_that_cannot_reach_a_passed_object_is_named(caplog):
    with caplog.at_level("WARNING", "wicexp"):
        assert train_config("model.width=6", model=Scaled(2)).model.width == 2
    assert "model.width has no effect on the Scaled" in caplog.text
