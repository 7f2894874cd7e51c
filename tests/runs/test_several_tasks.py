"""One run that scores several tasks."""

import pytest
from support.running import QUIET, refusal, results, succeed, table

import wicexp
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

PAIRS_FILE = SAMPLE_PAIRS / "dev.data.txt"


@pytest.fixture(scope="module")
def several(trained, corpus_folder, tmp_path_factory):
    """The command of a finished run with three tasks, its folder, and what it printed."""
    folder = tmp_path_factory.mktemp("several")
    command = [
        "evaluate",
        f"model_dir={trained}",
        "similarity=dot",
        "logger=none",
        "task=[sample_pairs,pairs,lm]",
        f"task.pairs.path={PAIRS_FILE}",
        f"task.lm.path={corpus_folder}",
        "task.folds=3",
        f"run_dir={folder}",
    ]
    return command, folder, succeed(*command).out


@pytest.mark.slow
def test_each_task_is_printed_and_a_repeat_scores_nothing(several):
    command, _, printed = several
    assert printed.count("accuracy in %") == 2
    assert "pseudo-perplexity" in printed
    assert "already finished" in succeed(*command).out


@pytest.mark.slow
def test_the_report_has_each_task(several, corpus_folder):
    _, folder, _ = several
    assert len(table(folder / "report/sample_pairs-comparisons.csv")) == 3
    assert len(table(folder / "report/pairs-comparisons.csv")) == 4
    assert table(folder / "report/models.csv")[0]["test corpus"] == str(corpus_folder)


def test_a_task_among_others_is_scored_as_it_is_alone(trained):
    command = ["evaluate", f"model_dir={trained}", "similarity=dot", f"task.path={PAIRS_FILE}", "task.folds=3", *QUIET]
    succeed(*command, "task=[sample_pairs,pairs]", "run_dir=both")
    succeed(*command, "task=pairs", "run_dir=alone")
    assert [row for row in results("both") if row["task"] == "pairs"] == results("alone")
    assert [row["task"] for row in results("both") if row["chosen"]] == ["sample_pairs", "pairs"]
    assert table("both/predictions/pairs/dev.csv") == table("alone/predictions/dev.csv")


def test_a_key_goes_to_each_task_of_a_python_job(trained):
    overrides = [f"task.path={PAIRS_FILE}", "task.test=false", "state=hidden", "similarity=dot", *QUIET]
    rows = wicexp.evaluate(trained, ["sample_pairs", "pairs"], *overrides).rows()
    assert {row["task"] for row in rows} == {"sample_pairs", "pairs"}
    assert "test/n" not in rows[0]


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["task=[sample_pairs,pairs,lm]", f"task.path={PAIRS_FILE}"], "task.NAME.path"),
        (["task=[auto,sample_pairs]"], "each task once"),
    ],
)
def test_an_ambiguous_list_of_tasks_is_refused(trained, overrides, cause):
    assert cause in refusal("evaluate", f"model_dir={trained}", *overrides, *QUIET)
