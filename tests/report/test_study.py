"""How a study groups, pools and selects its runs."""

import json
import shutil
import zlib
from itertools import permutations
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pytest
from support.made_up import TOPICS, Noise, Oracle
from support.random_pairs import random_pairs, write_pairs
from support.running import ON_SAMPLE, QUIET, results, snapshot, succeed, table

import wicexp
from wicexp.report.study import Study
from wicexp.report.study_tables import summary_tables
from wicexp.results.provenance import Provenance


def test_a_grid_of_jobs_reports_what_one_run_with_all_of_them_does():
    write_pairs("pairs.csv", random_pairs(1))
    command = ["evaluate", "model_dir=py:support.made_up.Noise", "task=pairs", "task.path=pairs.csv", "logger=none"]
    succeed(*command, "similarity=[cosine,dot]", "report=false", "run_dir=one")
    succeed(*command, "-m", "state=state0,state1", "similarity=cosine,dot", "run_dir=grid")
    (starred,) = [row for row in table("grid/report/pairs-accuracy.csv") if row["won"]]
    (record,) = [record for record in results("one") if record["chosen"]]
    assert starred["state"] == "selected in each fold"
    assert float(starred["dev"]) == pytest.approx(100 * record["metrics"]["dev/accuracy"])


def test_one_system_that_was_scored_twice_selects_nothing():
    write_pairs("pairs.csv", random_pairs(1))
    for name in ("first", "second"):
        wicexp.evaluate(Noise(), "pairs", "task.path=pairs.csv", *QUIET, state="state0", similarity="dot", run_dir=name)
    assert "selected in each fold" not in succeed("report", "first", "second").out


class Seeded(wicexp.Encoder):
    """A model whose seed decides which of its states is the better."""

    def __init__(self, seed):
        self.seed = seed

    def encode(self, words):
        noise = np.random.default_rng(zlib.crc32(" ".join(words).encode()) + self.seed).normal(size=(len(words), 2))
        topics = np.array([[sum(word in topic for word in words) for topic in TOPICS]] * len(words))
        good = topics + (1 + self.seed) * noise
        bad = noise
        return {"hidden": good, "predictor": bad} if self.seed % 2 else {"hidden": bad, "predictor": good}


@pytest.fixture
def seeds(made_up):
    """Two seeds of one model, and one of another."""
    for folder, (name, seed) in enumerate([("a", 0), ("a", 1), ("b", 2)]):
        model = wicexp.Model(Seeded(seed))
        model.provenance = Provenance(f"{name}{seed}", name, seed, "corpus", {"model.width": 2})
        wicexp.evaluate(
            model, ["wic", "usim", "lexsub"], *QUIET, similarity="cosine", data_dir=made_up, run_dir=f"r/{folder}"
        )
    return ["r/0", "r/1", "r/2"]


def test_seeds_are_pooled_whatever_state_each_one_selected(seeds):
    succeed("report", *seeds, "-o", "all.html")
    (row,) = [row for row in table("all/leaderboard.csv") if row["model"] == "a"]
    for task, title, metric, scale in (("usim", "Usim", "spearman", 1), ("lexsub", "Substitution", "gap", 100)):
        records = [r for folder in seeds[:2] for r in results(folder) if r["task"] == task and r["chosen"]]
        figures = [scale * record["metrics"][f"test/{metric}"] for record in records]
        assert {record["params"]["state"] for record in records} == {"hidden", "predictor"}
        assert [float(row[title]), float(row[f"{title} sd"])] == pytest.approx([fmean(figures), stdev(figures)])
    assert row["seeds"] == "2"
    assert [row["seeds"] for row in table("all/usim-spearman.csv")][:2] == ["2", "1"]


def test_every_order_of_the_same_runs_gives_the_same_tables(make_run):
    states = {"hidden": (0.7, 0.6), "predictor": (0.7, 0.8)}
    runs = [make_run("a", states, seed=0), make_run("a", states, seed=1), make_run("b", states)]
    texts = {"".join(table.text() for table in summary_tables(Study(order))) for order in permutations(runs)}
    assert len(texts) == 1


@pytest.mark.slow
def test_another_order_of_the_same_runs_gives_the_same_files(seeds):
    reports = []
    for order in (seeds, seeds[::-1]):
        printed = succeed("report", *order, "-o", "out/all.html").out
        reports.append((printed, snapshot("out")))
        shutil.rmtree("out")
    assert reports[0] == reports[1]


def test_runs_that_differ_only_in_precision_are_two_rows(bert):
    succeed("evaluate", f"model_dir={bert}", "state=hidden", "similarity=dot", *ON_SAMPLE, "run_dir=fitted")
    Path("fitted/model/training.json").write_text(json.dumps({"format": 1, "id": "one", "name": "bert"}))
    grid = ["-m", "model_dir=fitted", "precision=32,bf16", "state=hidden", "similarity=dot", "run_dir=grid"]
    printed = succeed("evaluate", *grid, *ON_SAMPLE).out
    assert "hidden, precision=32" in printed
    assert "hidden, precision=bf16" in printed


def test_a_published_figure_comes_with_its_supervision_split_and_source(made_up):
    evaluated = wicexp.evaluate(Oracle(), ["wic", "lexsub"], *QUIET, data_dir=made_up)
    printed = " ".join(str(evaluated).split())
    assert "65.5 (only a threshold is fitted; on test; from Pilehvar" in printed
    assert "trial and test" in printed
    assert "published, for reference" in printed
    assert "best published" not in printed
