"""A user's own encoder, given by its import path or as an object."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support.running import QUIET, controls, refusal, results, succeed, table
from support.user_components import LENGTHS, SCORE

import wicexp
from wicexp.models.custom.encoder import as_encoder
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

pytestmark = pytest.mark.usefixtures("_examples_at_hand")

TYPED_IDEA = ["model_dir=py:my_idea.Neighbours", "similarity=py:my_idea.manhattan", *SCORE]


def test_an_encoder_and_a_similarity_score_the_same_as_objects_and_as_import_paths():
    from my_idea import Neighbours, manhattan

    succeed("evaluate", *TYPED_IDEA, "run_dir=typed")
    called = wicexp.evaluate(Neighbours(), *SCORE, similarity=manhattan, run_dir="called")
    assert results("typed") == results("called")
    assert not Path("typed/model").exists()

    predictions = [verdict.same for verdict in called.model.score(SAMPLE_PAIRS / "test.data.txt")]
    labels = [label == "T" for label in (SAMPLE_PAIRS / "test.gold.txt").read_text().split()]
    assert np.mean(np.equal(predictions, labels)) == results("typed")[0]["metrics"]["test/accuracy"]


@pytest.mark.slow
def test_an_outside_encoder_is_one_row_of_a_report_with_a_trained_model(trained):
    from my_idea import Neighbours, manhattan

    succeed("evaluate", *TYPED_IDEA, "run_dir=typed")
    wicexp.evaluate(Neighbours(), *SCORE, similarity=manhattan, run_dir="called")
    succeed("report", "typed", "called", trained, "-o", "all.html")
    (row,) = [row for row in table("all/sample_pairs-accuracy.csv") if row["model"] == "Neighbours"]
    assert row["similarity"] == "manhattan"
    assert "paper test" not in row
    assert any("Neighbours" in row["A"] + row["B"] for row in table("all/sample_pairs-comparisons.csv"))


def test_an_outside_encoder_gets_a_sweep_with_baselines_and_its_own_states(my_module):
    my_module("""
    class Two(wicexp.Encoder):
        def encode(self, words):
            return {"size": torch.tensor([[len(word), 1.0] for word in words]), "place": np.eye(99)[: len(words)]}
    """)
    succeed("sweep", "model_dir=py:mine.Two", *SCORE, "C=1", "run_dir=all")
    assert {row["params"]["state"] for row in results("all")} == {"size", "place", "all"}
    assert {row["params"]["control"] for row in controls("all")} == {"word vectors", "word overlap", "majority class"}
    assert "give one of size, place" in refusal("evaluate", "model_dir=py:mine.Two", "state=hidden", *SCORE)


def test_an_object_that_is_no_encoder_is_told_what_to_subclass():
    class Duck:
        def encode(self, words):
            return np.ones((len(words), 2))

    with pytest.raises(wicexp.WicexpError, match=r"Duck is not a subclass of wicexp\.Encoder"):
        as_encoder(Duck())


@pytest.mark.parametrize(("file_name", "key"), [("config.json", "encoder"), ("similarity.json", "kind")])
@pytest.mark.parametrize("kind", ["py:mine.Lengths", "mine:Lengths", "unknown"])
def test_a_model_folder_runs_no_code(my_module, trained, file_name, key, kind):
    my_module(LENGTHS)
    path = Path(shutil.copytree(trained / "model", "model"), file_name)
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: kind}))
    with pytest.raises(wicexp.WicexpError, match=f"{file_name} names the kind '{kind}'"):
        wicexp.load("model")
    assert "mine" not in sys.modules


@pytest.mark.parametrize("metric", ["perplexity", "pseudo_perplexity"])
def test_task_lm_scores_an_outside_encoder_by_its_loss_method(my_module, metric):
    my_module(f"""
        PROBABILITIES = {{"the": 1 / 2, "river": 1 / 4, "bank": 1 / 8, ".": 1 / 64}}

        class Unigrams(wicexp.Encoder):
            def encode(self, words):
                return np.ones((len(words), 2))

            def loss(self, examples):
                losses = [-np.log(PROBABILITIES[token]) for tokens in examples for token in tokens]
                return {{"{metric}": (sum(losses), len(losses))}}
    """)
    Path("text.txt").write_text("The river bank. The bank. The the river.\n")
    succeed("evaluate", "model_dir=py:mine.Unigrams", "task=lm", "task.path=text.txt", *QUIET, "run_dir=run")
    metrics = results("run")[0]["metrics"]
    # In bits: 4 * 1 for "the", 2 * 2 for "river", 2 * 3 for "bank" and 3 * 6 for ".", which is 32 over 11 tokens.
    assert metrics[f"test/{metric}"] == pytest.approx(2 ** (32 / 11))
    assert metrics["test/tokens"] == 11
