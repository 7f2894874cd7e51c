"""A figure says what new data would get, covers every seed, and depends on no order."""

import json
import random
import shutil
import zlib
from itertools import permutations
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pytest
from made_up import TOPICS, Noise, Oracle, sentence, write
from offline_runs import offline_runs
from support import ON_SAMPLE, QUIET, refusal, results, run, snapshot, succeed, table

import wicexp
from wicexp.errors import WicexpError
from wicexp.origin import Origin
from wicexp.paths import Paths
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS
from wicexp.tasks.pairs.files import read_split
from wicexp.tasks.pairs.folds import lemma_folds, without_chance_majority
from wicexp.tasks.texts.reviews import load_reviews

WORDS = [f"word{first}{second}" for first in "abcde" for second in "abcde"]


def random_pairs(seed, count=100):
    chance, rows = random.Random(seed), []
    for _ in range(count):
        word = chance.choice(WORDS)
        first, second = (f"{word} {chance.getrandbits(40)} ." for _ in range(2))
        rows.append(f"{word},{first},{second},{chance.random() < 0.5}")
    return rows


def write_pairs(path, rows):
    write(path, ["word,sentence1,sentence2,label", *rows])


def chosen(found):
    (record,) = [record for record in found.records if record.chosen]
    return record


def task_info(folder, task):
    return json.loads(Path(folder, "results.json").read_text())["tasks"][task]


def test_randomly_labelled_pairs_score_at_chance():
    reported, best_rows = [], []
    for seed in range(20):
        write_pairs("pairs.csv", random_pairs(seed))
        found = wicexp.evaluate(Noise(), "pairs", "task.path=pairs.csv", *QUIET, run_dir=f"runs/{seed}")
        assert found.dev_metric() == chosen(found).metrics["dev/accuracy"]
        reported.append(chosen(found).metrics)
        best_rows.append(max(record.metrics["dev/accuracy"] for record in found.records))
    assert 0.48 <= fmean(metrics["dev/accuracy"] for metrics in reported) <= 0.52 < 0.54 < fmean(best_rows)
    assert sum(not metrics["dev/accuracy_low"] <= 0.5 <= metrics["dev/accuracy_high"] for metrics in reported) <= 3


@pytest.mark.parametrize(("same", "expected"), [(57, [43, 43]), (43, [43, 43]), (70, [70, 30]), (100, [100, 0])])
def test_only_a_majority_that_chance_could_give_is_left_out_of_a_fit(same, expected):
    labels = np.arange(120) < same
    kept = without_chance_majority(labels, np.arange(120) < 100, np.arange(120))
    assert [sum(labels[kept]), sum(~labels[kept])] == expected and not kept[100:].any()


def test_a_chance_majority_does_not_raise_the_accuracy_of_a_model_that_knows_nothing():
    rows = [f"{row.rpartition(',')[0]},{number < 58}" for number, row in enumerate(random_pairs(0))]
    write_pairs("pairs.csv", rows)
    found = wicexp.evaluate(Noise(), "pairs", "task.path=pairs.csv", "C=0.000001", *QUIET, similarity="weighted")
    # With so small a C, a fit is its intercept alone. One that learned the majority would answer "same" throughout.
    assert chosen(found).metrics["dev/accuracy"] < 0.57


@pytest.mark.parametrize("folds", [2, 5])
def test_no_label_of_a_fold_has_a_part_in_that_folds_answers(monkeypatch, folds):
    monkeypatch.setattr(
        "wicexp.tasks.pairs.user_splits.lemma_folds", lambda split, count: [row % count for row in range(60)]
    )
    monkeypatch.setattr(
        "wicexp.tasks.pairs.fitting.lemma_folds", lambda split, count: [row % 2 for row in range(len(split.pairs))]
    )
    rows = random_pairs(0, 60)
    flipped = [
        f"{row.rpartition(',')[0]},{row.endswith('False')}" if number % folds == 0 else row
        for number, row in enumerate(rows)
    ]
    answers = []
    for name, content in (("first", rows), ("flipped", flipped)):
        write_pairs(f"{name}.csv", content)
        wicexp.evaluate(Noise(), "pairs", f"task.path={name}.csv", f"task.folds={folds}", *QUIET, run_dir=name)
        answers.append([row["same"] for row in table(f"{name}/predictions/dev.csv")])
    assert answers[0][::folds] == answers[1][::folds] and answers[0] != answers[1]


def test_a_saved_similarity_is_not_scored_on_the_pairs_that_it_was_fitted_on(trained):
    old, new = random_pairs(0, 40), random_pairs(1, 30)
    for name, rows in (("old", old), ("mixed", old[:25] + new)):
        write_pairs(f"{name}.csv", rows)
    wicexp.evaluate(trained, "pairs", "task.path=old.csv", *QUIET, run_dir="fitted")
    with pytest.raises(WicexpError, match="fitted on all the pairs"):
        wicexp.evaluate("fitted", "pairs", "task.path=old.csv", *QUIET, similarity="saved")
    found = wicexp.evaluate("fitted", "pairs", "task.path=mixed.csv", *QUIET, similarity="saved", run_dir="run")
    assert chosen(found).metrics["dev/n"] == 30 and "was fitted on: 25" in str(found)
    scored = succeed("score", "fitted", "mixed.csv")
    assert "Accuracy on the 30 labelled" in scored.err and len(scored.out.splitlines()) == 1 + 55


def test_a_table_with_a_row_for_each_rater_counts_each_pair_once_with_its_commoner_label():
    rows = random_pairs(0, 30)
    dissent = [f"{row.rpartition(',')[0]},{row.endswith('False')}" for row in rows]
    write_pairs("once.csv", rows[1:])
    write_pairs("raters.csv", dissent + rows * 2 + dissent[:1])
    once, raters = (
        wicexp.evaluate(Noise(), "pairs", f"task.path={name}.csv", *QUIET, run_dir=name) for name in ("once", "raters")
    )
    assert chosen(raters).metrics == chosen(once).metrics
    assert sum(task_info("raters", "pairs")["left_out"].values()) == 91 - 29


def test_nested_cross_validation_still_finds_what_is_there():
    chance = random.Random(0)
    senses = [(word, chance.randrange(2), chance.randrange(2)) for word in WORDS * 3]
    write_pairs("pairs.csv", [f"{w},{sentence(w, a, chance)},{sentence(w, b, chance)},{a == b}" for w, a, b in senses])
    found = wicexp.evaluate(Oracle(), "pairs", "task.path=pairs.csv", *QUIET)
    assert chosen(found).is_nested and chosen(found).metrics["dev/accuracy"] == 1 and "nested" in str(found)


def test_a_grid_of_jobs_reports_what_one_run_with_all_of_them_does():
    write_pairs("pairs.csv", random_pairs(1))
    command = ["evaluate", "model_dir=py:made_up.Noise", "task=pairs", "task.path=pairs.csv", "logger=none"]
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


def test_a_pair_and_its_reverse_stay_in_one_fold_whatever_their_forms():
    rows = [(f"a <t>{word}</t> {n}", f"two <t>{word}s</t> {n}", n % 2) for n, word in enumerate(WORDS)]
    write("pairs.csv", ["sentence1,sentence2,label", *(f"{a},{b},{y}\n{b},{a},{y}" for a, b, y in rows)])
    folds = lemma_folds(read_split(Path("pairs.csv"), needs_labels=True), 5)
    assert folds[::2] == folds[1::2]


def test_a_dev_file_without_a_test_file_does_not_report_its_own_selection():
    write_pairs("mine/train.csv", random_pairs(0))
    write_pairs("mine/dev.csv", random_pairs(1))
    assert chosen(wicexp.evaluate(Noise(), "pairs", "task.path=mine", *QUIET)).is_nested


def test_the_order_of_a_files_rows_changes_no_figure():
    rows, figures = random_pairs(2), []
    for name in ("first", "shuffled"):
        write_pairs(f"{name}.csv", rows)
        found = wicexp.evaluate(Noise(), "pairs", f"task.path={name}.csv", *QUIET)
        figures.append([(record.params, record.metrics) for record in found.records])
        random.Random(0).shuffle(rows)
    assert figures[0] == figures[1]


def test_copies_of_a_pair_in_one_file_stay_in_one_fold():
    rows = [row.replace(row.partition(",")[0], "bank") for row in random_pairs(3, 20)]
    write_pairs("pairs.csv", rows * 5)
    folds = lemma_folds(read_split(Path("pairs.csv"), needs_labels=True), 5)
    assert folds == folds[:20] * 5 and len(set(folds)) == 5


@pytest.mark.parametrize("reads_test", [True, False])
def test_training_pairs_that_are_in_dev_or_test_are_dropped_and_counted(reads_test):
    rows = random_pairs(0, 160)
    for split, part in (("train", rows), ("dev", rows[:40]), ("test", rows[30:90])):
        write_pairs(f"mine/{split}.csv", part)
    found = wicexp.evaluate(Noise(), "pairs", "task.path=mine", f"task.test={reads_test}", *QUIET, run_dir="run")
    assert (chosen(found).metrics["train/n"], chosen(found).metrics["dev/n"]) == (70, 30)
    assert sorted(task_info("run", "pairs")["left_out"].values()) == [10, 90]
    assert "training pairs that are also in dev or test: 90" in str(found)


def test_a_test_split_that_is_all_of_train_is_refused():
    for split in ("train", "dev", "test"):
        write_pairs(f"mine/{split}.csv", random_pairs(0))
    with pytest.raises(WicexpError, match="besides the 100 that are also in dev or test"):
        wicexp.evaluate(Noise(), "pairs", "task.path=mine", *QUIET)


def test_fine_tuning_stays_away_from_test_pairs_that_it_does_not_score(trained):
    shutil.copytree(SAMPLE_PAIRS, "mine")
    for kind in ("data", "gold"):
        test_lines = Path(f"mine/test.{kind}.txt").read_text().splitlines()
        write(f"more.{kind}.txt", [*test_lines, *Path(f"mine/train.{kind}.txt").read_text().splitlines()[:5]])
        with Path(f"mine/train.{kind}.txt").open("a") as file:
            file.write("\n".join(test_lines[:7]) + "\n")
    settings = ["task=wic", "task.path=mine", "task.test=false", "data.pairs=[more.data.txt]", "trainer.max_steps=1"]
    succeed("train", "experiment=finetune_wic", f"model_dir={trained}", *settings, *QUIET, "run_dir=run")
    assert results("run")[0]["params"]["pairs"] == 180 + 5
    assert sorted(task_info("run", "wic")["left_out"].values()) == [7, 60]


def test_training_texts_that_are_in_test_are_dropped():
    rows = [f"text {number},{number % 2}" for number in range(40)]
    write("texts.csv", ["text,label,split", *(f"{row},train" for row in rows), *(f"{row},test" for row in rows[:8])])
    reviews = load_reviews(wicexp.TextTask(path="texts.csv"), Paths(None, None, True))
    assert list(reviews.left_out.values()) == [8] and not {*reviews.splits["train"][0]} & {*reviews.splits["test"][0]}


class Seeded(wicexp.Encoder):
    """A model whose seed decides which of its states is the better."""

    def __init__(self, seed):
        self.seed = seed

    def encode(self, words):
        noise = np.random.default_rng(zlib.crc32(" ".join(words).encode()) + self.seed).normal(size=(len(words), 2))
        topics = np.array([[sum(word in topic for word in words) for topic in TOPICS]] * len(words))
        good, bad = topics + (1 + self.seed) * noise, noise
        return {"hidden": good, "predictor": bad} if self.seed % 2 else {"hidden": bad, "predictor": good}


@pytest.fixture
def seeds(made_up):
    """Two seeds of one model, and one of another."""
    for folder, (name, seed) in enumerate([("a", 0), ("a", 1), ("b", 2)]):
        model = wicexp.Model(Seeded(seed))
        model.origin = Origin(f"{name}{seed}", name, seed, "corpus", {"model.width": 2})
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
    assert row["seeds"] == "2" and [row["seeds"] for row in table("all/usim-spearman.csv")][:2] == ["2", "1"]


def test_every_order_of_the_same_runs_gives_the_same_report(seeds):
    reports = []
    for order in list(permutations(seeds))[::2]:
        printed = succeed("report", *order, "-o", "out/all.html").out
        reports.append((printed, snapshot("out")))
        shutil.rmtree("out")
    assert reports[0] == reports[1] == reports[2]


def test_runs_that_differ_only_in_precision_are_two_rows(bert):
    succeed("evaluate", f"model_dir={bert}", "state=hidden", "similarity=dot", *ON_SAMPLE, "run_dir=fitted")
    Path("fitted/model/training.json").write_text(json.dumps({"format": 1, "id": "one", "name": "bert"}))
    grid = ["-m", "model_dir=fitted", "precision=32,bf16", "state=hidden", "similarity=dot", "run_dir=grid"]
    printed = succeed("evaluate", *grid, *ON_SAMPLE).out
    assert "hidden, precision=32" in printed and "hidden, precision=bf16" in printed


def test_a_published_figure_comes_with_its_supervision_split_and_source(made_up):
    printed = str(wicexp.evaluate(Oracle(), ["wic", "lexsub"], *QUIET, data_dir=made_up))
    assert "65.5 (only a threshold is fitted; on test; from Pilehvar" in printed and "trial and test" in printed
    assert "published, for reference" in printed and "best published" not in printed


@pytest.mark.parametrize("command", [["evaluate"], ["sweep"], ["evaluate", "-m"], ["train", "experiment=finetune_wic"]])
def test_without_wic_a_job_stops_and_names_the_fix(trained, command):
    result = run(*command, f"model_dir={trained}", *QUIET)
    assert result.code == 1 and "WiC_dataset.zip" in result.err and not result.out


def test_a_python_job_takes_no_sample_unasked(trained, tiny):
    with pytest.raises(WicexpError, match="WiC is not on this machine"):
        wicexp.evaluate(trained, similarity="cosine")
    with pytest.raises(WicexpError, match="needs a corpus"):
        wicexp.train("task=none", *QUIET)
    assert "needs a corpus" in refusal("train", f"model_dir={trained}", "task=none", *QUIET)
    assert "needs a corpus" in refusal("sweep", *ON_SAMPLE)


def test_a_plain_training_without_wic_names_the_sample_everywhere(tiny):
    settings = [setting for setting in tiny if not setting.startswith(("task=", "logger="))]
    result = succeed("train", *settings, "trainer.max_steps=2", "similarity=dot", "run_dir=run")
    assert "Warning: WiC is not" in result.err and "not WiC" in result.out
    assert "Published" not in result.out and "paper" not in result.out
    (logged,) = offline_runs("run")
    assert all("sample_pairs" in key for key in logged.summary if "accuracy" in key)
    assert "sample_pairs/dev/accuracy" in logged.summary
    assert wicexp.load("run").similarity.fitted_on == "Model-labelled sample, not WiC"
    assert (
        "fitted on the model-labelled sample" in succeed("compare", "run", "A bank.", "The bank.", "--word", "bank").err
    )
