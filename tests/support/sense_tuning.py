"""Sentences with a lemma that sense tuning never sees."""

from support.made_up import HELD_OUT

WORD = HELD_OUT[0]
RIVER, MUD, MONEY = (
    f"{a} {WORD} {b} ."
    for a, b in [("river boat", "fish water mud"), ("mud fish", "boat boat river"), ("cash loan", "debt fee money")]
)
