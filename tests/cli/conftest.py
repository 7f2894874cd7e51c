"""Fixtures that several test files here share."""

import pytest
from support.made_up import write
from support.word_uses import uses


@pytest.fixture
def corpora():
    for seed, name in enumerate(("old", "new", "other")):
        write(f"{name}.csv", ["text", *uses(seed)])
        write(f"{name}/texts.txt", uses(seed))
