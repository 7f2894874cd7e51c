"""Any input is read, or refused by a stated limit or with a message."""

from pathlib import Path

import pytest
from support import fuzz
from support.made_up import write
from support.running import refusal
from support.word_uses import ORACLE, WORD


def test_the_stated_limits_hold_to_the_character():
    write("long.txt", ["a " * 5_000_001])
    write("long.csv", ["id,text", f"1,{'a ' * 500_001}"])
    assert "line 1: a line may have 10,000,000" in refusal("embed", ORACLE, "long.txt", "-o", "out.npz")
    assert "row 2: a cell may have 1,000,000" in refusal("senses", ORACLE, WORD, "long.csv")


def test_limits_are_refused_by_their_place(trained):
    Path("deep.jsonl").write_text('{"text": ' + "[" * 100_000)
    assert "deep.jsonl, line 1" in refusal("prepare", "data.path=deep.jsonl")
    assert "nested more than" in refusal("train", "C=" + "{a:" * 500 + "1" + "}" * 500)
    Path("long.txt").write_text("A line.\n" + "the bank " * 60_000)
    assert "long.txt, line 2 has over 100,000 words" in refusal("embed", trained, "long.txt", "-o", "long.npz")


@pytest.mark.parametrize("parser", fuzz.PARSERS)
def test_any_input_is_read_or_refused_with_a_message(parser):
    for seed in range(150):
        fuzz.attempt(parser, seed, Path("input"))
