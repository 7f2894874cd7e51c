"""What reaches the terminal."""

from pathlib import Path

from support.running import run, succeed


def test_no_control_character_of_a_users_reaches_the_terminal(trained):
    sentences = "He sat on the bank of the river all day.,The bank raised its rates again last week."
    Path("pairs.csv").write_text(f"id,word,sentence1,sentence2\n\x1b[31mred,bank,{sentences}\n")
    assert "\\x1b[31mred," in succeed("score", trained, "pairs.csv").out
    assert "\x1b" not in run("score", trained, "\x1b[2Jabsent.csv").err
