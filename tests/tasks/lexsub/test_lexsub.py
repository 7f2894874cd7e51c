"""The lexical substitution task."""

import random

import pytest
from support.made_up import LEMMAS, sentence, write
from support.word_uses import WORD

from wicexp.errors import WicexpError
from wicexp.tasks.lexsub.task import gap


def write_substitutes(name, lemmas, count, substitutes="river 2;money 1;"):
    """The ids begin anew with each lemma."""
    chance = random.Random(name)
    items = [(lemma, number) for lemma in lemmas for number in range(1, count + 1)]
    write(f"{name}.gold", [f"{lemma}.n {number} :: {substitutes}" for lemma, number in items])
    write(f"{name}.preprocessed", [f"{w}.n\t{n}\t2\t{sentence(w, chance.randrange(2), chance)}" for w, n in items])


def test_substitution_scores_the_gold_that_is_named_with_its_own_sentences(score):
    write_substitutes("sets/medical", [WORD], 7)
    _, alone, _ = score("lexsub", "task.path=sets")
    write_substitutes("sets/legal", [WORD], 3)
    write_substitutes("sets/zoology", [WORD], 9)
    assert score("lexsub", "task.path=sets/medical.gold")[1] == alone
    assert alone["test/n"] == 7
    with pytest.raises(WicexpError, match=r"several files.*legal\.gold, medical\.gold, zoology\.gold"):
        score("lexsub", "task.path=sets")


def test_substitution_keeps_the_items_that_share_an_id_and_gives_one_lemma_an_interval(score):
    write_substitutes("all/items", LEMMAS, 4)
    assert score("lexsub", "task.path=all")[1]["test/n"] == 4 * len(LEMMAS)
    write_substitutes("one/items", [WORD], 12, "river 3;money 1;")
    _, metrics, _ = score("lexsub", "task.path=one")
    assert metrics["test/gap_low"] < metrics["test/gap_high"]
    write("one/items.gold", [f"{WORD}.n 1 :: river 1;"] * 2)
    with pytest.raises(WicexpError, match=r"line 2: .* has come before"):
        score("lexsub", "task.path=one")


def test_substitution_says_why_no_item_is_left(score):
    write_substitutes("sets/items", [WORD], 3, "two words 1;")
    with pytest.raises(WicexpError, match="no item with a substitute of one word"):
        score("lexsub", "task.path=sets")


def test_gap_by_hand():
    # The running means at the right answers are 1/1 and 4/3. In the best order they are 3/1, 5/2 and 6/3.
    assert gap(["c", "x", "a"], {"a": 3, "b": 2, "c": 1}) == pytest.approx((1 + 4 / 3) / (3 + 5 / 2 + 2))
    assert gap(["a", "b", "c", "x"], {"a": 3, "b": 2, "c": 1}) == 1
