"""The model that a command takes when none is named."""

import random
import shutil

import pytest
from support.made_up import sentence, write
from support.running import refusal, run, succeed
from support.word_uses import ORACLE, WORD

import wicexp


@pytest.fixture
def corpus():
    chance = random.Random(0)
    write("data/a.txt", [sentence(WORD, number % 2, chance) for number in range(12)])
    shutil.copyfile("data/a.txt", "notes.txt")


@pytest.fixture
def opened(monkeypatch):
    """The models that commands ask for. Each gets the made-up one."""
    asked = []
    monkeypatch.setattr("wicexp.cli.arguments.load", lambda name, **_: asked.append(name) or wicexp.load(ORACLE))
    return asked


def test_every_command_without_a_model_takes_the_default_one_whatever_is_in_runs(corpus, trained, opened):
    shutil.copytree(trained, "runs/newest")
    for command in (
        ["senses", WORD, "data"],
        ["embed", "notes.txt", "-o", "out.npz"],
        ["substitutes", "A bank.", "--word", "bank"],
        ["classify", "A dull film."],
        ["classify", "notes.txt"],
    ):
        run(*command)  # The made-up model cannot answer them all, but each must ask for the default one.
    assert opened == [None] * 5


def test_senses_tells_the_model_from_the_word_or_says_that_it_cannot(corpus, trained, opened):
    assert "No form of 'data'" in refusal("senses", "ready", "data", "notes.txt")
    assert opened == ["ready"]
    assert "No form of 'data'" in refusal("senses", "data", "notes.txt", "data/a.txt", "--model", trained)
    assert f"{WORD} is no model, and there is no corpus olde" in refusal("senses", WORD, "olde", "data")
    shutil.copytree(trained / "model", "mine")
    assert "could be the model or the word" in refusal("senses", "mine", "data", "notes.txt")
    assert "of 24 uses" in succeed("senses", WORD, "data", "notes.txt").out
