"""`change` and `senses`, on corpora in which it is known what differs."""

import random
from pathlib import Path

import numpy as np
import pytest
from made_up import LEMMAS, Oracle, sentence, write
from sklearn.metrics import adjusted_rand_score
from support import succeed, table

import wicexp
from wicexp.change import permutation_test
from wicexp.clustering import cluster_labels, for_senses

MOVED, PLURAL, COMMONER, *SAME = LEMMAS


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


def test_only_a_change_of_meaning_is_flagged(corpora):
    found = wicexp.Model(wicexp.load("py:made_up.Oracle").encoder).change("old", "new", [*LEMMAS, "rare", "absent"])
    assert found[0].word == MOVED and [change.word for change in found if (change.p_value or 1) < 0.05] == [MOVED]
    assert max(found[0].senses.shares("old")) > 0.9 > max(found[0].senses.shares("new"))
    assert [change.note.split()[0] for change in found[-2:]] == ["too", "absent"]


def test_the_command_writes_a_page_and_a_table(corpora):
    Path("old/0.txt").write_text(f"river <script>alert(1)</script> {MOVED} mud\n")
    result = succeed("change", "py:made_up.Oracle", "old", "new", "--words", SAME[0], MOVED, "absent", "-o", "out")
    page = next(Path("out").glob("*.html")).read_text()
    assert [row["word"] for row in table("out/change.csv")] == [MOVED, SAME[0], "absent"]
    assert "<svg" in page and "<script>alert" not in page and "absent from the old corpus" in result.err


def test_p_values_hold_where_the_uses_of_one_text_are_alike():
    chance, units, small = np.random.default_rng(0), np.repeat(np.arange(10), 6), 0
    for seed in range(60):
        vectors = np.repeat(chance.normal(size=(20, 5)), 6, 0) + 0.3 * chance.normal(size=(120, 5))
        small += permutation_test(vectors, units, units, 1000, seed)[1] < 0.1
    assert 1 <= small <= 12


def test_senses_of_several_corpora_are_exported_and_follow_meaning(corpora):
    succeed("senses", "py:made_up.Oracle", PLURAL, "old", "new", "--clusters", "2", "--csv", "uses.csv")
    rows = table("uses.csv")
    topics = {(row["cluster"], Oracle().encode(row["sentence"].split())[0][0] > 0) for row in rows}
    assert len(rows) > 150 and len(topics) == 2 and {row["corpus"] for row in rows} == {"old", "new"}
    assert all(row["sentence"][int(row["start"]) : int(row["end"])] == row["word"] for row in rows)


def test_forms_are_taken_out_only_where_the_clusters_would_repeat_them():
    chance = np.random.default_rng(0)
    senses, forms = chance.integers(2, size=(2, 200))
    vectors, names = np.c_[senses, 0 * forms] + chance.normal(0, 0.05, (200, 2)), np.array(["bank", "banks"])[forms]
    assert for_senses(vectors, list(names)) is vectors
    labels = cluster_labels(for_senses(vectors + np.c_[0 * senses, 20 * forms], list(names)))
    assert adjusted_rand_score(senses, labels) > 0.9
