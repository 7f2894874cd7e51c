"""A user's own encoder."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support.running import controls, refusal, results, succeed, table
from support.user_components import LENGTHS, SCORE

import wicexp
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS


@pytest.mark.usefixtures("_examples_at_hand")
def test_an_outside_encoder_and_similarity_agree_both_ways_and_share_a_report_with_a_trained_model(trained):
    from my_idea import Neighbours, manhattan

    succeed("evaluate", "model_dir=py:my_idea.Neighbours", "similarity=py:my_idea.manhattan", *SCORE, "run_dir=typed")
    found = wicexp.evaluate(Neighbours(), *SCORE, similarity=manhattan, run_dir="called")
    assert results("typed") == results("called") and not Path("typed/model").exists()
    same = [verdict.same for verdict in found.model.score(SAMPLE_PAIRS / "test.data.txt")]
    gold = [label == "T" for label in (SAMPLE_PAIRS / "test.gold.txt").read_text().split()]
    assert np.mean(np.equal(same, gold)) == results("typed")[0]["metrics"]["test/accuracy"]
    succeed("report", "typed", "called", trained, "-o", "all.html")
    (row,) = [row for row in table("all/sample_pairs-accuracy.csv") if row["model"] == "Neighbours"]
    assert row["similarity"] == "manhattan" and "paper test" not in row
    assert any("Neighbours" in row["A"] + row["B"] for row in table("all/sample_pairs-comparisons.csv"))


@pytest.mark.usefixtures("_examples_at_hand")
def test_an_outside_encoder_gets_a_sweep_with_controls_and_its_own_states(my_module):
    my_module("""
    class Two:
        def encode(self, words):
            return {"size": torch.tensor([[len(word), 1.0] for word in words]), "place": np.eye(99)[: len(words)]}
    """)
    succeed("sweep", "model_dir=py:mine.Two", *SCORE, "C=1", "run_dir=all")
    assert {row["params"]["state"] for row in results("all")} == {"size", "place", "all"}
    assert {row["params"]["control"] for row in controls("all")} == {"word vectors", "word overlap", "majority class"}
    assert "give one of size, place" in refusal("evaluate", "model_dir=py:mine.Two", "state=hidden", *SCORE)


@pytest.mark.usefixtures("_examples_at_hand")
@pytest.mark.parametrize(("name", "key"), [("config.json", "encoder"), ("similarity.json", "kind")])
@pytest.mark.parametrize("kind", ["py:mine.Lengths", "mine:Lengths", "unknown"])
def test_a_model_folder_runs_no_code(my_module, trained, name, key, kind):
    my_module(LENGTHS)
    path = Path(shutil.copytree(trained / "model", "model"), name)
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: kind}))
    with pytest.raises(wicexp.WicexpError, match=f"{name} names the kind '{kind}'"):
        wicexp.load("model")
    assert "mine" not in sys.modules
