"""similarity=best, which combines several features."""

from pathlib import Path

import numpy as np
import pytest
from support.running import ON_SAMPLE, refusal, results, succeed

import wicexp
from wicexp.similarity.combined import fit_features, unfitted_combination
from wicexp.similarity.fitted import concatenate_states
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS
from wicexp.tasks.pairs.folds import lemma_folds


def accuracy(model, splits, name):
    predictions = [verdict.same for verdict in model.score(SAMPLE_PAIRS / f"{name}.data.txt")]
    return np.mean(np.array(predictions) == splits[name].labels)


@pytest.mark.parametrize("informative", ["layer1", "fit"])
def test_a_combination_finds_the_informative_feature_and_is_symmetric(informative):
    random = np.random.default_rng(0)
    labels = random.random(800) < 0.5
    by_state = {state: random.normal(size=(800, 2, 12)) for state in ("hidden", "layer1", "predictor", "layer0")}
    if informative == "fit":
        by_state["predictor"][labels] += by_state["layer0"][labels]
    else:
        by_state["layer1"][labels, 1] += 2 * by_state["layer1"][labels, 0]
    blank = unfitted_combination("all", ["hidden", "layer1", "fit"], by_state)
    vectors = concatenate_states(by_state, blank.states)
    fitted = blank.with_weights(fit_features(blank, 1e-3, blank.features(vectors[:400]), labels[:400]))
    assert np.mean((fitted.margins(vectors[400:]) > 0) == labels[400:]) > 0.9
    assert fitted.scores(vectors[:, ::-1]) == pytest.approx(fitted.scores(vectors))


def test_cross_validation_keeps_a_lemma_in_one_fold(splits):
    folds = lemma_folds(splits["train"], 5)
    lemmas = [pair.lemma for pair in splits["train"].pairs]
    assert len(set(folds)) == 5
    assert len(set(zip(lemmas, folds, strict=True))) == len(set(lemmas))


def test_cross_validation_never_scores_what_it_fitted(trained):
    arguments = ["state=predictor", "similarity=weighted", "C=1e9", "task.cross_validate=true"]
    result = succeed("evaluate", f"model_dir={trained}", *arguments, *ON_SAMPLE, "run_dir=run")
    metrics = results("run")[0]["metrics"]
    assert metrics["cv/accuracy"] < metrics["train/accuracy"] - 0.15
    assert "folds" in result.out


@pytest.mark.parametrize("state", ["all", "context+layer2+fit"])
def test_the_saved_model_gives_the_predictions_that_were_scored(trained, splits, state):
    result = succeed("sweep", f"model_dir={trained}", f"state={state}", "similarity=best", *ON_SAMPLE, "run_dir=run")
    assert "untrained" in result.out
    (selected,) = [row for row in results("run") if row["chosen"]]
    assert selected["params"]["state"] == state
    assert selected["params"]["similarity"] == "best"
    assert accuracy(wicexp.load("run"), splits, "test") == selected["metrics"]["test/accuracy"]
    succeed("evaluate", "model_dir=run", "similarity=saved", *ON_SAMPLE, "run_dir=saved")
    assert results("saved")[0]["metrics"]["test/accuracy"] == selected["metrics"]["test/accuracy"]


def test_best_combines_the_layers_of_a_transformer(bert, splits):
    succeed("evaluate", f"model_dir={bert}", "similarity=best", *ON_SAMPLE, "run_dir=run")
    model = wicexp.load("run")
    assert model.similarity.states == ["predictor", "hidden", "layer1"]
    assert accuracy(model, splits, "dev") == results("run")[0]["metrics"]["dev/accuracy"]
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
    assert cause in refusal("train", *arguments)
    assert not list(Path().iterdir())
