"""Several tasks in one job, and which of them a setting reaches."""

from pathlib import Path

import pytest

from wicexp.config.job import compose_job
from wicexp.config.schema import TrainConfig
from wicexp.errors import WicexpError


def tasks_by_name(*overrides, **settings):
    return {task.name: task for task in compose_job(TrainConfig, overrides, settings).tasks}


def test_a_listed_task_is_as_it_is_alone():
    listed = tasks_by_name("task=[wic,mcl_wic,usim]")
    assert list(listed) == ["wic", "mcl_wic", "usim"]
    for name, task in listed.items():
        assert task == tasks_by_name(f"task={name}")[name]


def test_a_suite_in_a_list_stands_for_its_tasks():
    assert list(tasks_by_name("task=[suite,imdb]")) == [*tasks_by_name("task=suite"), "imdb"]


def test_none_is_no_task():
    assert tasks_by_name("task=none") == {}


def test_a_key_goes_to_each_task_that_takes_it_and_a_named_key_to_one():
    tasks = tasks_by_name("task=[wic,pairs,usim]", "task.folds=3", "task.pairs.folds=4")
    assert (tasks["wic"].folds, tasks["pairs"].folds) == (3, 4)


def test_an_experiments_key_reaches_each_task_even_if_one_has_that_value_already():
    Path("experiment").mkdir()
    Path("experiment/mine.yaml").write_text("# @package _global_\ntask:\n  language: all\n")
    tasks = tasks_by_name("experiment=mine", "task=[mcl_wic,xl_wic]", config_dir=".")
    assert tasks["mcl_wic"].language == "all"


@pytest.mark.parametrize("other", ["wic", "imdb", "sample_pairs"])
def test_a_path_goes_to_the_one_task_without_data_of_its_own(other):
    tasks = tasks_by_name(f"task=[{other},pairs]", "task.path=mine.csv")
    assert (tasks[other].path, tasks["pairs"].path) == (None, "mine.csv")


def test_tasks_that_are_passed_in_python_take_named_keys_too():
    assert tasks_by_name("task.pairs.path=mine.csv", task=["wic", "pairs"])["pairs"].path == "mine.csv"


def test_a_task_file_may_refer_to_the_jobs_settings():
    Path("task").mkdir()
    Path("task/mine.yaml").write_text("_target_: wicexp.PairTask\npath: ${data_dir}/${task.folds}.csv\nfolds: 3\n")
    assert tasks_by_name("task=[mine,pairs]", data_dir="data", config_dir=".")["mine"].path == "data/3.csv"


def test_a_single_task_without_a_test_split_warns_of_task_test(caplog):
    with caplog.at_level("WARNING", "wicexp"):
        assert list(tasks_by_name("task=usim", "task.test=false")) == ["usim"]
    assert "task.test has no effect on usim" in caplog.text


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("task=[pairs,lm] task.path=x", "Give task.NAME.path"),
        ("task=[wic,usim] task.test=false", "The task usim has no key test"),
        ("task=[wic,usim] task.epochs=3", "None of the tasks takes it"),
        ("task=[auto,usim]", "wic in place of auto"),
        ("task=none task.path=x", "another task than none"),
        ("task=none task.colour=red", "There is no setting task.colour"),
    ],
)
def test_a_setting_that_fits_no_task_is_refused(overrides, cause):
    with pytest.raises(WicexpError, match=cause):
        tasks_by_name(*overrides.split())
