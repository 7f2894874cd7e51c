"""The whole suite of tasks, on a made-up language whose right answers are known."""

from pathlib import Path

import pytest
from support.made_up import write
from support.running import QUIET, controls, refusal, results, succeed
from support.suite import ORACLE, chosen

import wicexp
from wicexp.data.semcor import read_keys
from wicexp.runs import scoring


@pytest.fixture
def _without_timing(monkeypatch):
    """Measuring an encoder's speed takes seconds."""
    monkeypatch.setattr(scoring, "words_per_second", lambda *arguments: 1234.0)


@pytest.mark.usefixtures("_without_timing")
def test_an_encoder_that_knows_the_senses_wins_every_task(made_up):
    printed = succeed("evaluate", ORACLE, "task=suite", f"data_dir={made_up}", *QUIET, "run_dir=run").out
    assert "Leaderboard" in printed
    assert "words/s" in printed

    metrics = chosen("run")
    assert list(metrics) == ["wic", "usim", "raw_c", "scws", "wsd", "lexsub", "dwug"]
    assert metrics["wic"]["test/accuracy"] == 1
    assert metrics["wsd"]["test/f1"] == 1
    assert metrics["wsd"]["test/f1_not_first"] == 1
    for task in ("usim", "raw_c", "scws", "dwug"):
        assert 0.6 < metrics[task]["test/spearman_low"] <= metrics[task]["test/spearman"] <= 1
    assert metrics["dwug"]["test/pairs"] == 66
    assert metrics["dwug"]["test/pair_spearman"] > 0.6

    (first_sense,) = [row for row in controls("run") if row["params"] == {"control": "first sense"}]
    assert first_sense["metrics"]["test/f1"] == pytest.approx(2 / 3)
    assert {row["params"].get("subset") for row in results("run")} == {None, "semeval2007", "senseval2"}
    key_file = next(path for path in Path("run").rglob("*.key.txt") if "dev" not in path.name)
    assert read_keys(key_file) == read_keys(made_up / "wsd" / "ALL.gold.key.txt")


@pytest.mark.slow
def test_models_share_a_leaderboard_and_a_second_similarity_encodes_nothing(made_up, trained, bert, monkeypatch):
    arguments = ["task=suite", f"data_dir={made_up}", *QUIET, "state=hidden"]
    for name, model in {"lstm": trained, "bert": bert}.items():
        succeed("evaluate", f"model_dir={model}", *arguments, "similarity=cosine", f"run_dir=runs/{name}")
    printed = succeed("report", "runs", "-o", "page.html").out
    assert "Leaderboard" in printed
    assert "words/s" in printed
    assert "Leaderboard" in Path("page.html").read_text()

    monkeypatch.setattr(wicexp.Encoder, "encode_uses", None)
    succeed("evaluate", f"model_dir={trained}", *arguments, "similarity=dot", "run_dir=dot")


@pytest.mark.usefixtures("_without_timing")
def test_an_interrupted_suite_resumes_after_the_tasks_that_it_has_scored(made_up, monkeypatch):
    def stop(task, encoder):
        raise wicexp.WicexpError("stopped")

    arguments = ["evaluate", ORACLE, "task=[wic,usim,lexsub]", f"data_dir={made_up}", *QUIET]
    succeed(*arguments, "run_dir=whole")
    with monkeypatch.context() as patch:
        patch.setattr(wicexp.SubstitutionTask, "run", stop)
        assert "stopped" in refusal(*arguments, "run_dir=run")

    monkeypatch.setattr(wicexp.GradedTask, "run", lambda *_: pytest.fail("It was scored again."))
    succeed(*arguments, "run_dir=run")
    assert results("run") == results("whole")


def test_a_language_that_the_encoder_cannot_read_is_named(made_up, trained):
    rows = [f"банк,это наш старый банк {'да ' * rating},новый банк стоит у реки,{rating}" for rating in range(15)]
    write("mine.csv", ["word,sentence1,sentence2,rating", *rows])
    assert "cannot read" in succeed("evaluate", f"model_dir={trained}", "task=graded", "task.path=mine.csv", *QUIET).err
