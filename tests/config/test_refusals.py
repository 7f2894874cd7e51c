"""Settings that are refused before any work."""

from pathlib import Path

import pytest
from support.running import refusal


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("trainer.max_step=3", "Did you mean trainer.max_steps?"),
        ("batch_size=3", "Did you mean data.batch_size?"),
        ("+trainer.colour=red", "There is no setting trainer.colour"),
        ("model=bilm", "give one of bilm_char, bilm_joint, bilm_joint_small"),
        ("data.batch_size=many", "data.batch_size is not valid"),
        ("data.batch_size=0", "above 0"),
        ("state=top", "predictor, hidden"),
        ("C=-1", "C=-1 is not valid"),
        ("seed=1,2", "add -m"),
        ("trainer.max_time=10min", "DD:HH:MM:SS"),
        ("trainer.precision=8", "trainer.precision=8"),
        ("data.path=café", "Cannot read the argument data.path=café"),
        ("corpus.txt", "Cannot read the argument corpus.txt"),
    ],
)
def test_wrong_setting_fails_before_any_work(argument, cause):
    assert cause in refusal("train", argument)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("size", [["model.layers=1000000"], ["model.width=6400000", "model.cells=6400000"]])
def test_an_absurd_model_is_refused_with_its_memory(tiny, size):
    assert "GB of memory" in refusal("train", *tiny, *size) and not list(Path().iterdir())
