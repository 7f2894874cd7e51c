"""Settings that are refused before any work."""

import re
from pathlib import Path

import pytest
from support.running import refusal

from wicexp.config.job import compose_job
from wicexp.config.schema import TrainConfig
from wicexp.errors import WicexpError


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("trainer.max_step=3", "Did you mean trainer.max_steps?"),
        ("+trainer.colour=red", "There is no setting trainer.colour"),
        ("+stat=hidden", "Did you mean state?"),
        ("model.window=9", "There is no setting model.window. bilm_joint_small does not take it."),
        ("task=wic task.epochs=3", "There is no setting task.epochs"),
        ("task.downloads=[{adress:x}]", "There is no setting task.downloads.adress"),
        ("logger=null", "as in logger=none"),
        ("task=none task.name=[a]", "For several, write task=[a,b]"),
        ("model._target_=null", "model needs a _target_"),
        ("data.batch_size=many", "data.batch_size=many is not valid: give a whole number."),
        ("model.tied=perhaps", "give true or false"),
        ("model.filters=[a]", "give a whole number for each item"),
        ("data.batch_size=0", "above 0"),
        ("trainer.max_tokens=0", "above 0"),
        ("state=top", "predictor, hidden"),
        ("C=-1", "C=-1 is not valid"),
        ("trainer.max_time=10min", "DD:HH:MM:SS"),
        ("trainer.precision=8", "trainer.precision=8"),
        ("model.layers=1000000", "GB of memory"),
        ("model.width=6400000 model.cells=6400000", "GB of memory"),
    ],
)
def test_a_wrong_setting_is_named(overrides, cause):
    with pytest.raises(WicexpError, match=re.escape(cause)):
        compose_job(TrainConfig, overrides.split(), {})


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("data.batch_size=0", "above 0"),
        ("batch_size=3", "Did you mean data.batch_size?"),
        ("model=bilm", "give one of bilm_char, bilm_joint, bilm_joint_small"),
        ("seed=1,2", "add -m"),
        ("data.path=café", "Cannot read the argument data.path=café"),
        ("corpus.txt", "Cannot read the argument corpus.txt"),
    ],
)
def test_a_command_with_a_wrong_argument_writes_nothing(argument, cause):
    assert cause in refusal("train", argument)
    assert not list(Path().iterdir())
