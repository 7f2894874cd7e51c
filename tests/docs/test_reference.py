"""The docs name every key and every public name."""

import re

import pytest
from support.running import ROOT

import wicexp
from wicexp.config.build import known_keys
from wicexp.config.schema import SweepConfig


def test_every_key_is_documented():
    documented = set(re.findall(r"`([\w.]+)`", (ROOT / "docs" / "configuration.md").read_text()))
    keys = {key for key in known_keys(SweepConfig) if not key.endswith(".name")} | {"model.window"}
    assert keys - documented == set()


@pytest.mark.usefixtures("_examples_at_hand")
def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs/python.md").read_text()
    assert [name for name in wicexp.__all__ if getattr(wicexp, name) and f"`{name}" not in reference] == []
