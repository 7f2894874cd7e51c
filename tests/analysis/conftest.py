"""Fixtures that several test files here share."""

import random

import pandas
import pytest
from support.changed_corpora import COMMONER, MOVED, PLURAL, SAME, dated_rows
from support.made_up import Oracle, sentence, write

import wicexp


@pytest.fixture
def corpora():
    chance = random.Random(0)
    for name in ("old", "new"):
        is_new = name == "new"
        for number in range(20):
            lines = [sentence(MOVED, int(is_new and chance.random() < 0.7), chance) for _ in range(3)]
            lines += [
                sentence(PLURAL + "s" * (chance.random() < 0.2 + 0.6 * is_new), at % 2, chance) for at in range(4)
            ]
            lines += [sentence(word, chance.randrange(2), chance) for word in SAME * 3 + [COMMONER] * (2 + 6 * is_new)]
            write(f"{name}/{number}.txt", [f"{line} <b>=1</b>" for line in lines] + ["a rare word"] * (number < 2))


@pytest.fixture
def dated():
    """A table of dated texts, in which one word gains a sense."""
    frame = pandas.DataFrame(dated_rows())
    frame.to_csv("dated.csv", index=False)
    return frame


@pytest.fixture
def oracle():
    return wicexp.Model(Oracle())
