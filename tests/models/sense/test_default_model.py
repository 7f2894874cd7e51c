"""The default model, and the commands that take it."""

import json
import shutil
from pathlib import Path

from support.running import refusal, succeed
from support.sense_tuning import MONEY, MUD, RIVER, WORD

import wicexp
from wicexp.data.datasets import BUNDLED


def test_the_default_model_is_small_and_pinned():
    config = json.loads((BUNDLED / "ready" / "config.json").read_text())
    assert sum(path.stat().st_size for path in (BUNDLED / "ready").iterdir()) < 1_000_000
    assert len(config["base"]["revision"]) == 40
    assert config["head"]["grains"]["coarse"] < config["head"]["grains"]["fine"]


def test_the_default_model_says_what_it_needs(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    assert "with a network" in refusal("compare", "a bank", "the bank", "--word", "bank")


def test_commands_without_a_model_take_the_default_one(tuned, monkeypatch):
    shutil.copytree(tuned / "model", "data/ready")
    monkeypatch.setattr("wicexp.models.store.locations.BUNDLED", Path("data"))
    assert "same: false" in succeed("compare", RIVER, MONEY, "--word", WORD).out
    assert wicexp.load().compare(RIVER, MUD, WORD).same
