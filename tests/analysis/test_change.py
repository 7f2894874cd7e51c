"""Change of meaning, on corpora in which it is known what differs."""

import random
from pathlib import Path

import pytest
from support.changed_corpora import MOVED, NEW_WORD, SAME, STEADY, TURNING_POINT
from support.made_up import LEMMAS, sentence, write
from support.running import refusal, succeed, table
from support.word_uses import ORACLE

from wicexp.errors import WicexpError


def test_only_a_change_of_meaning_is_flagged(corpora, oracle):
    changes = oracle.change("old", "new", [*LEMMAS, "rare", "absent"])
    assert [change.word for change in changes if change.changed] == [MOVED]
    assert changes[0].word == MOVED
    assert max(changes[0].senses.shares("old")) > 0.9 > max(changes[0].senses.shares("new"))
    assert [change.note.split()[0] for change in changes[-2:]] == ["too", "absent"]


def test_a_shift_that_all_words_share_flags_none_of_them(oracle):
    chance = random.Random(0)
    for name, second_sense_share in (("old", 0.1), ("new", 0.8)):
        for number in range(25):
            lines = [
                sentence(word, int(chance.random() < second_sense_share), chance) for word in (LEMMAS + STEADY) * 2
            ]
            write(f"{name}/{number}.txt", lines)
    changes = oracle.change("old", "new", LEMMAS[:3])
    assert max(change.p_value for change in changes) < 0.05
    assert not any(change.changed for change in changes)


def test_a_new_sense_is_found_and_dated_with_no_words_named(dated, oracle):
    changes = oracle.change(dated, by="year", bin=25)
    (moved,) = [change for change in changes if change.changed and change.word in LEMMAS + STEADY]
    assert (moved.word, moved.turning_point) == (MOVED, str(TURNING_POINT))
    assert moved.change_low < moved.change < moved.change_high
    assert moved.senses.senses[0].first.year < 1860
    assert TURNING_POINT <= moved.senses.senses[1].first.year < TURNING_POINT + 10
    assert moved.senses.shares("1875") == [1, 0]
    notes = {change.word: change.note for change in changes}
    assert notes[NEW_WORD] == "arrives in 1900–1924"
    assert "<td>yes</td>" in changes._repr_html_()


def test_few_documents_give_no_p_value_and_no_flag_whether_they_are_files_or_rows(dated, oracle):
    dated["book"] = dated["year"] // 25
    (by_row,) = oracle.change(dated, by="year", bin=50, words=[MOVED])
    (by_book,) = oracle.change(dated, by="year", bin=50, words=[MOVED], document="book")
    assert by_row.changed
    assert (by_book.p_value, by_book.changed) == (None, False)
    assert "too few documents" in by_book.note


def test_categories_have_no_turning_point_and_name_the_one_that_stands_out(dated, oracle):
    dated["genre"] = ["law" if year >= TURNING_POINT else ("news", "verse")[year % 4 // 2] for year in dated["year"]]
    (change,) = oracle.change(dated, by="genre", words=[MOVED])
    assert (change.turning_point, change.note) == (None, "law differs most from the rest")


def test_the_command_writes_tables_that_agree_and_carry_their_sources(dated):
    arguments = ["change", ORACLE, "dated.csv", "--by", "year", "--bin", "25", "-o", "out", "--words", MOVED]
    result = succeed(*arguments, SAME[0], "absent")
    assert "Each row counts as a document" in result.err
    ranking = [(row["word"], row["changed"], row["turning_point"]) for row in table("out/change.csv")]
    assert ranking[0] == (MOVED, "true", str(TURNING_POINT))
    assert ranking[2] == ("absent", "false", "")

    uses = [row for row in table("out/uses.csv") if row["target"] == MOVED]
    for use in uses:
        source = dated.iloc[int(use["document"].removeprefix("row ")) - 2]
        assert use["sentence"] in source["text"]
        assert (use["file"], use["year"]) == ("dated.csv", str(source["year"]))
    for row in table("out/shares.csv"):
        if row["word"] == MOVED:
            in_period = [use for use in uses if 0 <= int(use["year"]) - int(row["period"]) < 25]
            assert int(row["n"]) == sum(use["cluster"] == row["cluster"] for use in in_period)
            assert float(row["share_low"]) <= float(row["share"]) <= float(row["share_high"])

    assert Path(f"out/figures/{SAME[0]}.pdf").read_bytes().startswith(b"%PDF")
    succeed(*arguments)
    assert sorted(path.stem for path in Path("out/figures").iterdir()) == [MOVED, "ranking"]
    Path("out/uses.csv").write_text("my corrections")
    assert "not as wicexp wrote it" in refusal(*arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "needs two corpora, or one with --by"),
        ({"bin": 10}, "--bin needs --by"),
        ({"by": "year", "bin": 1000}, "All documents lie in 1000"),
        ({"by": "year", "words": ["a", "b"], "variants": ["c"]}, "say whose each variant is"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(dated, oracle, arguments, cause):
    with pytest.raises(WicexpError, match=cause):
        oracle.change(dated, **arguments)
