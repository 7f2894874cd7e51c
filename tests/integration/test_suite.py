"""The whole suite of tasks, on a made-up language whose right answers are known."""

import json
from pathlib import Path

import pytest
from support.made_up import write
from support.running import QUIET, refusal, results, succeed
from support.suite import ORACLE, chosen

import wicexp
from wicexp.data.semcor import read_keys
from wicexp.tasks.lexsub.task import SubstitutionTask


def test_an_encoder_that_knows_the_senses_wins_every_task(made_up):
    out = succeed("evaluate", ORACLE, "task=suite", f"data_dir={made_up}", "logger=none", "run_dir=run").out
    found = chosen("run")
    assert list(found) == ["wic", "usim", "raw_c", "scws", "wsd", "lexsub", "dwug"]
    assert found["wic"]["test/accuracy"] == found["wsd"]["test/f1"] == found["wsd"]["test/f1_not_first"] == 1
    for task in ("usim", "raw_c", "scws", "dwug"):
        assert 0.6 < found[task]["test/spearman_low"] <= found[task]["test/spearman"] <= 1
    assert found["dwug"]["test/pairs"] == 66 and found["dwug"]["test/pair_spearman"] > 0.6
    stored = json.loads(Path("run/results.json").read_text())
    first = [r for r in stored["controls"] if r["params"] == {"control": "first sense"}]
    assert [record["metrics"]["test/f1"] for record in first] == [pytest.approx(2 / 3)]
    assert {r["params"].get("subset") for r in results("run")} == {None, "semeval2007", "senseval2"}
    assert "Leaderboard" in out and "words/s" in out
    answers = next(path for path in Path("run").rglob("*.key.txt") if "dev" not in path.name)
    assert read_keys(answers) == read_keys(made_up / "wsd" / "ALL.gold.key.txt")


def test_models_share_a_leaderboard_and_a_second_similarity_encodes_nothing(made_up, trained, bert, monkeypatch):
    arguments = ["task=suite", f"data_dir={made_up}", *QUIET, "state=hidden"]
    for name, model in {"lstm": trained, "bert": bert}.items():
        succeed("evaluate", f"model_dir={model}", *arguments, "similarity=cosine", f"run_dir=runs/{name}")
    assert "Leaderboard" in succeed("report", "runs", "-o", "page.html").out
    assert "Leaderboard" in Path("page.html").read_text()
    monkeypatch.setattr(wicexp.Encoder, "encode_uses", None)
    succeed("evaluate", f"model_dir={trained}", *arguments, "similarity=dot", "run_dir=dot")


def test_an_interrupted_suite_goes_on_after_the_tasks_that_it_has_scored(made_up, monkeypatch):
    arguments = ["evaluate", ORACLE, "task=[wic,usim,lexsub]", f"data_dir={made_up}", *QUIET]
    succeed(*arguments, "run_dir=whole")
    with monkeypatch.context() as patch:
        patch.setattr(SubstitutionTask, "run", lambda *_: (_ for _ in ()).throw(wicexp.WicexpError("stopped")))
        assert "stopped" in refusal(*arguments, "run_dir=run")
    monkeypatch.setattr(wicexp.GradedTask, "run", lambda *_: pytest.fail("It was scored again."))
    succeed(*arguments, "run_dir=run")
    assert results("run") == results("whole")


def test_a_language_that_the_encoder_cannot_read_is_named(made_up, trained):
    rows = [f"банк,это наш старый банк {'да ' * at},новый банк стоит у реки,{at}" for at in range(15)]
    write("mine.csv", ["word,sentence1,sentence2,rating", *rows])
    assert "cannot read" in succeed("evaluate", f"model_dir={trained}", "task=graded", "task.path=mine.csv", *QUIET).err
