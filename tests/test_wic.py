import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from support import ON_SAMPLE, QUIET, prepared, refusal, results, run, snapshot

import wicexp
from wicexp.results import accuracy_metrics
from wicexp.similarity.fitted import C_grid, fit_weights
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, Benchmark, read_wic
from wicexp.tasks.pairs.scoring import PairScorer
from wicexp.tasks.vectors import focus_vectors

SPLITS = read_wic(SAMPLE_PAIRS, ["train", "dev", "test"])


def focus(model, split, state):
    sides = zip(*(pair.uses for pair in SPLITS[split].pairs), strict=True)
    return [np.array([model.embed([use.words], state)[0][use.focus] for use in side], np.float64) for side in sides]


@pytest.mark.parametrize("state", ["predictor", "hidden"])
def test_similarities_agree_with_a_direct_computation(trained, state):
    model, labels = wicexp.load(trained), np.array(SPLITS["train"].labels)
    (a, b), (c, d) = focus(model, "train", state), focus(model, "dev", state)
    direct = {
        "dot": lambda x, y: np.einsum("ij,ij->i", x, y),
        "cosine": lambda x, y: np.einsum("ij,ij->i", x, y) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1),
    }
    for kind in ("dot", "cosine", "weighted"):
        outcome = PairScorer(Benchmark("wic", SPLITS), state, kind, 0.2).run(model.encoder)
        fitted, metrics = outcome.similarity, outcome.records[0].metrics
        if kind == "weighted":
            expected = LogisticRegression(C=0.2, max_iter=2000, tol=1e-10).fit(a * b, labels).decision_function(c * d)
        else:
            scores = direct[kind](a, b)
            assert metrics["train/accuracy"] == max(np.mean((scores > cut) == labels) for cut in [-np.inf, *scores])
            expected = direct[kind](c, d) - fitted.threshold
        assert fitted.scores(np.stack([c, d], axis=1)) - fitted.threshold == pytest.approx(expected, abs=1e-3)
        assert metrics["dev/accuracy"] == np.mean((expected > 0) == SPLITS["dev"].labels)


def test_flipping_the_test_labels_changes_nothing_that_is_fitted_or_chosen(trained):
    flipped = SPLITS | {"test": replace(SPLITS["test"], labels=[not label for label in SPLITS["test"].labels])}
    encoder = wicexp.load(trained).encoder
    first, second = (
        PairScorer(Benchmark("wic", splits), "all", "all", "auto").run(encoder) for splits in (SPLITS, flipped)
    )
    assert first.similarity == second.similarity
    for one, other in zip(first.records, second.records, strict=True):
        assert (one.params, one.chosen, one.metrics["dev/accuracy"]) == (
            other.params,
            other.chosen,
            other.metrics["dev/accuracy"],
        )
        assert one.metrics["test/accuracy"] == pytest.approx(1 - other.metrics["test/accuracy"])


def test_automatic_C_is_the_best_on_dev(trained):
    encoder, benchmark = wicexp.load(trained).encoder, Benchmark("wic", SPLITS)
    grid = C_grid(focus_vectors(encoder, SPLITS["train"].pairs, ["predictor"])["predictor"])
    (auto,), each = (PairScorer(benchmark, "predictor", "weighted", C).run(encoder).records for C in ("auto", grid))
    assert len({record.metrics["dev/accuracy"] for record in each}) > 1
    assert auto.params == max(each, key=lambda record: record.metrics["dev/accuracy"]).params


def test_very_small_vectors_are_fitted_as_well_as_large_ones():
    large = np.random.default_rng(0).normal(size=(200, 2, 8))
    labels, small = large.prod(1)[:, 0] > 0, large / 1000
    fits = [fit_weights("hidden", C_grid(vectors)[-1], vectors, labels).same(vectors) for vectors in (large, small)]
    assert np.array_equal(*fits) and np.mean(fits[1] == labels) > 0.8


@pytest.mark.parametrize(("right", "n"), [(857, 1400), (0, 10), (10, 10)])
def test_interval_is_wilsons(right, n):
    metrics, expected = accuracy_metrics("test", right, n), binomtest(right, n).proportion_ci(method="wilson")
    assert (metrics["test/accuracy_low"], metrics["test/accuracy_high"]) == pytest.approx(tuple(expected))


def test_training_prints_six_rows_and_saves_the_winner_on_dev(trained):
    rows, out = results(trained)[1:], (trained / "stdout.txt").read_text()
    (winner,) = [row for row in rows if row["chosen"]]
    assert len(rows) == 6 and winner["metrics"]["dev/accuracy"] == max(row["metrics"]["dev/accuracy"] for row in rows)
    saved = wicexp.load(trained / "model").similarity
    assert winner["params"] == {"state": saved.state, "similarity": saved.kind, "C": saved.C}
    assert "Model-labelled sample, not WiC" in out and "test (n=60)" in out and "67.4" not in out


def test_evaluate_writes_a_new_model_folder_and_leaves_the_old_one(trained):
    before = snapshot(trained)
    arguments = ["evaluate", f"model_dir={trained}/model", *ON_SAMPLE, "state=hidden", "similarity=cosine"]
    assert run(*arguments, "run_dir=run").code == 0
    (row,) = results("run")
    assert row["metrics"] == next(old["metrics"] for old in results(trained) if old["params"] == row["params"])
    assert wicexp.load("run/model").similarity.kind == "cosine" and snapshot(trained) == before
    assert "already finished" in run(*arguments, "run_dir=run").out
    assert "state was hidden" in refusal(*arguments, "state=predictor", "run_dir=run")
    assert "made by train" in refusal(*arguments, f"run_dir={trained}")
    assert "would change the model" in refusal(*arguments, f"run_dir={trained}/model/inside")


def test_test_split_stays_unread_when_asked(trained):
    shutil.copytree(SAMPLE_PAIRS, "wic")
    Path("wic/test.gold.txt").write_text("unreadable")
    arguments = ["evaluate", f"model_dir={trained}", *QUIET, "data_dir=.", "run_dir=run"]
    assert "test.gold.txt" in refusal(*arguments)
    assert run(*arguments, "task.test=false").code == 0
    assert not any(name.startswith("test/") for row in results("run") for name in row["metrics"])


def test_lm_task_agrees_with_validation(trained, tiny, corpus_folder):
    corpus = prepared(*tiny)
    held = " ".join(map(corpus.spelling, corpus.valid["text"].values))
    files = [path for path in corpus_folder.iterdir() if " ".join(corpus.tokenizer.words(path.read_text())) in held]
    Path("held").mkdir()
    for path in files:
        shutil.copy(path, "held")
    assert run("evaluate", f"model_dir={trained}", "task=lm", "task.path=held", *QUIET, "run_dir=run").code == 0
    test, valid = results("run")[0]["metrics"], results(trained)[0]["metrics"]
    assert test["test/tokens"] == valid["valid/tokens"]
    assert test["test/pseudo_perplexity"] == pytest.approx(valid["valid/pseudo_perplexity"], rel=0.01)
    assert "task.path" in refusal("evaluate", f"model_dir={trained}", "task=lm")


def test_real_wic_is_scored_whole(trained, real_data):
    result = run("evaluate", f"model_dir={trained}", f"data_dir={real_data}", "similarity=cosine", *QUIET)
    assert result.out.lstrip().startswith("WiC") and "dev (n=638)" in result.out and "test (n=1,400)" in result.out
