"""similarity=best, which combines several clues."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.running import ON_SAMPLE, refusal, results, run

import wicexp
from wicexp.similarity.combined import fit_features, unfitted
from wicexp.similarity.fitted import joined
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, Benchmark, read_wic
from wicexp.tasks.pairs.folds import lemma_folds
from wicexp.tasks.pairs.scoring import PairScorer

SPLITS = read_wic(SAMPLE_PAIRS, ["train", "dev", "test"])


@pytest.mark.parametrize("clue", ["layer1", "fit"])
def test_a_combination_finds_the_clue_that_tells_and_is_symmetric(clue):
    random = np.random.default_rng(0)
    labels = random.random(800) < 0.5
    vectors = {state: random.normal(size=(800, 2, 12)) for state in ("hidden", "layer1", "predictor", "layer0")}
    if clue == "fit":
        vectors["predictor"][labels] += vectors["layer0"][labels]
    else:
        vectors["layer1"][labels, 1] += 2 * vectors["layer1"][labels, 0]
    blank = unfitted("all", ["hidden", "layer1", "fit"], vectors)
    whole = joined(vectors, blank.states)
    fitted = blank.with_weights(fit_features(blank, 1e-3, blank.features(whole[:400]), labels[:400]))
    assert np.mean(fitted.same(whole[400:]) == labels[400:]) > 0.9
    assert fitted.scores(whole[:, ::-1]) == pytest.approx(fitted.scores(whole))


def test_test_labels_steer_nothing(trained):
    flipped = SPLITS | {"test": replace(SPLITS["test"], labels=[not label for label in SPLITS["test"].labels])}
    encoder = wicexp.load(trained).encoder
    first, second = (
        PairScorer(Benchmark("wic", splits), "all", "best", "auto").run(encoder) for splits in (SPLITS, flipped)
    )
    assert first.similarity == second.similarity


def test_cross_validation_keeps_a_lemma_in_one_fold_and_never_scores_what_it_fitted(trained):
    folds = lemma_folds(SPLITS["train"], 5)
    pairs = SPLITS["train"].pairs
    assert len(set(folds)) == 5 and len({*zip((pair.lemma for pair in pairs), folds, strict=True)}) == 45
    arguments = ["state=predictor", "similarity=weighted", "C=1e9", "task.cross_validate=true"]
    result = run("evaluate", f"model_dir={trained}", *arguments, *ON_SAMPLE, "run_dir=run")
    metrics = results("run")[0]["metrics"]
    assert metrics["cv/accuracy"] < metrics["train/accuracy"] - 0.15 and "by folds (n=180)" in result.out


@pytest.mark.parametrize("state", ["all", "context+layer2+fit"])
def test_the_saved_model_gives_the_verdicts_that_were_scored(trained, state):
    result = run("sweep", f"model_dir={trained}", f"state={state}", "similarity=best", *ON_SAMPLE, "run_dir=run")
    assert result.code == 0 and "untrained" in result.out, result.err
    (row,) = [row for row in results("run") if row["chosen"]]
    assert (row["params"]["state"], row["params"]["similarity"]) == (state, "best")
    verdicts = wicexp.load("run").score(SAMPLE_PAIRS / "test.data.txt")
    assert (
        np.mean(np.array([verdict.same for verdict in verdicts]) == SPLITS["test"].labels)
        == row["metrics"]["test/accuracy"]
    )
    assert run("evaluate", "model_dir=run", "similarity=saved", *ON_SAMPLE, "run_dir=saved").code == 0
    assert results("saved")[0]["metrics"]["test/accuracy"] == row["metrics"]["test/accuracy"]


def test_best_combines_the_layers_of_a_transformer(bert):
    assert run("evaluate", f"model_dir={bert}", "similarity=best", *ON_SAMPLE, "run_dir=run").code == 0
    model = wicexp.load("run")
    assert model.similarity.states == ["predictor", "hidden", "layer1"]
    same = [verdict.same for verdict in model.score(SAMPLE_PAIRS / "dev.data.txt")]
    assert np.mean(np.array(same) == SPLITS["dev"].labels) == results("run")[0]["metrics"]["dev/accuracy"]
    assert "state='context' is not valid" in refusal("evaluate", f"model_dir={bert}", "state=context", *ON_SAMPLE)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["state=hidden+context"], "similarity=best"),
        (["state=fit"], "state=fit is not valid"),
        (["state=hidden+layer3", "similarity=best"], "up to layer2"),
        (["state=context", "model=word2vec"], "needs a biLM"),
        (["data.lemmatize=true", "data=ptb"], "data.lemmatize"),
    ],
)
def test_wrong_settings_fail_before_any_work(arguments, cause):
    assert cause in refusal("train", *arguments) and not list(Path().iterdir())
