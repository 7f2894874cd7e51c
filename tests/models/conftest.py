"""Fixtures that several test files here share."""

import pytest
from support.running import QUIET


@pytest.fixture
def tune(trained, made_up):
    sizes = ["model.width=8", "model.hidden=8", "model.layers=0", "model.definitions=0", "trainer.max_steps=1"]
    return ["train", f"model_dir={trained}", f"data_dir={made_up}", *sizes, "task=none", *QUIET]
