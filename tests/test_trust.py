"""A run says so when its figures would mislead, or a setting does nothing."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf
from support import INPUTS, ON_SAMPLE, QUIET, refusal, run, spawn, succeed

import wicexp
from wicexp.encoders.base import Encoder
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS
from wicexp.text.ptb import PtbTokenizer


@pytest.fixture
def mine():
    shutil.copytree(SAMPLE_PAIRS, "mine")
    return ["task=pairs", "task.path=mine", "similarity=dot", "state=hidden", *QUIET]


def test_a_finished_training_does_not_stand_for_other_labels(tiny, mine):
    command = ["train", *tiny, *mine, "run_dir=run"]
    succeed(*command, "trainer.max_steps=1")
    gold = Path("mine/test.gold.txt")
    gold.write_text(gold.read_text().translate(str.maketrans("TF", "FT")))
    assert "the task's data has changed" in refusal(*command, "trainer.max_steps=1")
    assert "Going on from step 1" in succeed(*command, "trainer.max_steps=2").err


def test_pairs_in_two_splits_and_a_dev_of_one_class_are_counted(trained, mine):
    assert "Warning" not in succeed("evaluate", f"model_dir={trained}", *mine).err
    rows = [line.split("\t") for line in Path("mine/train.data.txt").read_text().splitlines()[:60]]
    swapped = [[word, kind, "-".join(places.split("-")[::-1]), b, a] for word, kind, places, a, b in rows]
    Path("mine/test.data.txt").write_text("".join("\t".join(row) + "\n" for row in swapped))
    Path("mine/dev.gold.txt").write_text("T\n" * 60)
    warnings = succeed("evaluate", f"model_dir={trained}", *mine).err
    assert (
        "training pairs that are also in dev or test: 60" in warnings
        and "60 pairs with the same sense and 0" in warnings
    )


@pytest.mark.parametrize(
    ("usual", "unused"),
    [
        (
            [],
            "+model.window=9 +model.characters=8 +model.random_unknowns=true data.weights.books=5 C=1 logger.project=a",
        ),
        (
            ["model=word2vec"],
            "model.dense=32 trainer.precision=16 trainer.accumulate_grad_batches=8 optimizer.embedding_lr=9",
        ),
        (["task=sample_pairs", "similarity=dot"], "C=5 +task.language=fr +task.epochs=3 task.folds=3"),
    ],
)
def test_each_setting_without_an_effect_is_named(corpus_folder, usual, unused):
    common = [f"data.path={corpus_folder}", "model.width=8", "task=none", "trainer.max_steps=0", *QUIET, *usual]
    assert "no effect" not in succeed("train", *common).err
    warned = [
        line.split()[1] for line in succeed("train", *common, *unused.split()).err.splitlines() if "no effect" in line
    ]
    assert set(warned) == {setting.lstrip("+").partition("=")[0] for setting in unused.split()}


@pytest.mark.parametrize("size", [["model.layers=1000000"], ["model.width=6400000", "model.cells=6400000"]])
def test_an_absurd_model_is_refused_with_its_memory(tiny, size):
    assert "GB of memory" in refusal("train", *tiny, *size) and not list(Path().iterdir())


def test_an_experiments_values_win_over_the_sweeps():
    Path("experiment").mkdir()
    Path("experiment/mine.yaml").write_text("# @package _global_\nseeds: [1, 2]\n")
    shown = [
        run("sweep", "--config-dir", ".", *extra, "--cfg", "job").out
        for extra in ([], ["experiment=ansell2019_books"], ["experiment=mine"])
    ]
    assert [(values.C, values.seeds) for values in map(OmegaConf.create, shown)] == [
        (grid := [0.002, 0.02, 0.2, 2, 20], None),
        (0.02, None),
        (grid, [1, 2]),
    ]


def test_a_tie_on_dev_is_named_and_does_not_rest_on_the_order(trained, my_module):
    for name in ("a", "b"):
        wicexp.register("similarities", f"tied_{name}", lambda first, second: (first * second).sum(1))
        succeed(
            "evaluate", f"model_dir={trained}", "state=hidden", f"similarity=tied_{name}", *ON_SAMPLE, f"run_dir={name}"
        )
    for order in ("ab", "ba"):
        tables = succeed("report", *order).out
        assert "a tie with" in tables and "tied_a" in next(line for line in tables.splitlines() if "  *  " in line)


def test_the_headline_names_a_control_that_is_not_beaten_and_no_paper_stands_beside_word_vectors():
    Path("words.vec").write_text("the 1 0\nbank 0 1\n")
    result = succeed(
        "evaluate",
        "model_dir=words.vec",
        "state=hidden",
        "similarity=cosine",
        "task=sample_pairs",
        "logger=none",
        "run_dir=run",
    )
    headline = Path("run/report.html").read_text().partition("The winner on dev")[2].partition("</p>")[0]
    assert "The control “majority class”" in headline and "paper" not in result.out


def test_a_use_and_itself_have_the_same_sense(trained):
    assert wicexp.load(trained).compare("The light was on.", "The light was on.", "light")[:2] == (True, 1)


def test_penn_treebanks_tokens_are_the_same_in_pairs_as_in_raw_text():
    class Reader(Encoder):
        tokenizer = PtbTokenizer()

        def encode(self, words):
            self.read = words
            return np.eye(20)[: len(words)]

    sentence, encoder = "Yes, he sat on the so-called bank.", Reader()
    vectors = encoder.encode_uses([wicexp.find_use(sentence, "bank", None)], ["hidden"])["hidden"]
    assert encoder.read == encoder.tokenizer.words(sentence) and encoder.read[vectors.argmax()] == "bank"


def test_metrics_csv_has_each_sources_perplexity(tiny, corpus_folder):
    succeed(
        "train", *tiny, "data=wikipedia_books", f"data.books_path={corpus_folder}", "trainer.max_steps=1", "run_dir=run"
    )
    logged = json.loads(Path("run/results.json").read_text())["results"][0]["metrics"]
    last = list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))[-1]
    assert float(last["valid/pseudo_perplexity_books"]) == logged["valid/pseudo_perplexity_books"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_an_output_that_cannot_be_written_is_one_message(trained, redirection):
    command = [sys.executable, "-m", "wicexp", "score", trained, INPUTS / "pairs/clean.csv"]
    assert "cannot be written" in spawn(["sh", "-c", f'"$@" {redirection}', "sh", *command], code=1).err
