"""Change of meaning, on corpora in which it is known what differs."""

from pathlib import Path

import numpy as np
from support.changed_corpora import MOVED, SAME
from support.made_up import LEMMAS
from support.running import succeed, table

import wicexp
from wicexp.analysis.permutation import permutation_test


def test_only_a_change_of_meaning_is_flagged(corpora):
    found = wicexp.Model(wicexp.load("py:support.made_up.Oracle").encoder).change(
        "old", "new", [*LEMMAS, "rare", "absent"]
    )
    assert found[0].word == MOVED
    assert [change.word for change in found if (change.p_value or 1) < 0.05] == [MOVED]
    assert max(found[0].senses.shares("old")) > 0.9 > max(found[0].senses.shares("new"))
    assert [change.note.split()[0] for change in found[-2:]] == ["too", "absent"]


def test_the_command_writes_a_page_and_a_table(corpora):
    for path in Path("old").iterdir():
        path.write_text(path.read_text().replace(f" {MOVED} ", f" <script>alert(1)</script> {MOVED} "))
    result = succeed(
        "change", "py:support.made_up.Oracle", "old", "new", "--words", SAME[0], MOVED, "absent", "-o", "out"
    )
    page = next(Path("out").glob("*.html")).read_text()
    assert [row["word"] for row in table("out/change.csv")] == [MOVED, SAME[0], "absent"]
    assert "<svg" in page
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in page
    assert "absent from the old corpus" in result.err


def test_p_values_hold_where_the_uses_of_one_text_are_alike():
    chance = np.random.default_rng(0)
    units = np.repeat(np.arange(10), 6)
    small = 0
    for seed in range(60):
        vectors = np.repeat(chance.normal(size=(20, 5)), 6, 0) + 0.3 * chance.normal(size=(120, 5))
        small += permutation_test(vectors, units, units, 1000, seed)[1] < 0.1
    assert 1 <= small <= 12
