"""Finding the word that was meant, by its offsets, marks or forms."""

import pytest
from support.made_up import write
from support.running import INPUTS, refusal, succeed
from support.word_uses import BANKS

import wicexp
from wicexp.data.pair_files import read_split
from wicexp.errors import WicexpError


@pytest.mark.parametrize(
    ("text", "word", "span"),
    [
        (BANKS[0], "bank", (4, 7)),
        (BANKS[0], "bank", (2, 3)),
        (BANKS[0], "river", (8, 12)),
        ("The band played by the bank.", "bank", (4, 8)),
        ("The bench was old.", "bank", (4, 9)),
        ("The <t>old</t> bank fell.", "bank", None),
        ("We saw a <t>dinner</t> today.", "court", None),
        ("We saw a banana today.", "bank", (9, 15)),
        ("Die alte Bank erhöht ihre Gebühren.", "Bank", (4, 8)),
    ],
)
def test_offsets_or_marks_that_miss_the_word_are_refused(text, word, span):
    with pytest.raises(WicexpError, match=f"no form of '{word}'.*leave the word out"):
        wicexp.find_use(text, word, span)


@pytest.mark.parametrize(
    ("text", "word", "span"),
    [
        ("She gave the old job up.", "give up", (4, 8)),
        ("They've gone.", "have", (4, 7)),
        ("The mice ran.", "mouse", (4, 8)),
        ("Er ging gestern über die Brücke nach Hause.", "gehen", (3, 7)),
        ("Он положил все деньги в банки.", "банк", (24, 29)),
        ("The old bank fell.", None, (4, 7)),
    ],
)
def test_offsets_on_any_form_of_the_word_are_followed(text, word, span):
    use = wicexp.find_use(text, word, span)
    assert use.words[use.focus] == text[slice(*span)]


def test_a_row_whose_offsets_miss_is_bad_in_a_table_and_in_wics_format(trained):
    write(
        "pairs.csv",
        [
            "word,sentence1,sentence2,start1,end1,start2,end2",
            *(f"bank,{','.join(BANKS)},{s},{s}" for s in ("8,12", "4,7")),
        ],
    )
    assert "row 3: In sentence1, 4:7 is 'old'" in refusal("score", trained, "pairs.csv")
    assert succeed("score", trained, "pairs.csv", "--skip-bad").out.endswith("2,,\n")
    write("mine.data.txt", [f"bank\tN\t1-2\t{BANKS[0]}\t{BANKS[1]}"])
    assert "no form of 'bank'" in refusal("score", trained, "mine.data.txt")
    assert "no form" in refusal("compare", trained, *BANKS, "--word", "bank", "--span1", "4:7", "--span2", "4:7")


@pytest.mark.long
def test_the_published_benchmarks_keep_their_positions_in_any_format(real_data):
    files = [
        *real_data.glob("superglue_wic/*.jsonl"),
        *real_data.glob("wic/**/*.data.txt"),
        *real_data.glob("mcl_wic/**/*.data"),
    ]
    assert sum(len(read_split(file, needs_labels=False).pairs) for file in files) > 25_000


def test_a_phrase_in_bold_is_not_the_target(trained):
    folder = INPUTS / "linguists/pairs"
    bold, clean = (succeed("score", trained, folder / f"bold_phrase{kind}.csv").out for kind in ("", ".clean"))
    assert bold == clean


@pytest.mark.parametrize(
    "marked",
    [
        "<word>bank</word>",
        "<b> bank </b>",
        "<target>bank</target>",
        "[TGT] bank [TGT]",
        "**bank**",
        "<head id='1'>bank</head>",
    ],
)
def test_a_mark_chooses_the_word_and_leaves_the_sentence(marked):
    for word in (None, "bank"):
        use = wicexp.find_use(f"A bank on the {marked} fell.", word)
        assert use == (("A", "bank", "on", "the", "bank", "fell", "."), 4)


@pytest.mark.parametrize(
    ("word", "sentence", "target"),
    [
        ("fix", "She fixed it.", "fixed"),
        ("mix", "Keep mixing.", "mixing"),
        ("turn down", "He turned the job down.", "turned"),
    ],
)
def test_regular_forms_and_split_verbs_are_found(word, sentence, target):
    use = wicexp.find_use(sentence, word)
    assert use.words[use.focus] == target


TWO_BANKS = "The bank lent to other banks."


@pytest.mark.parametrize(("occurrence", "index"), [(0, 1), (1, 5), (-1, 5)])
def test_an_occurrence_chooses_among_several_forms(occurrence, index):
    assert wicexp.find_use(TWO_BANKS, "bank", occurrence=occurrence).focus == index


def test_each_sentence_of_a_pair_has_its_own_occurrence():
    pair = wicexp.find_pair(TWO_BANKS, TWO_BANKS, "bank", occurrence1=1, occurrence2=0)
    assert [use.focus for use in pair.uses] == [5, 1]


def test_several_occurrences_are_refused_unless_one_is_chosen():
    with pytest.raises(WicexpError, match=r"(?s)occurs twice in sentence, at 4:8 .*find_use, occurrence=0"):
        wicexp.find_use(TWO_BANKS, "bank")


@pytest.mark.parametrize("occurrence", [2, -3, "first"])
def test_an_occurrence_that_the_sentence_lacks_is_refused(occurrence):
    with pytest.raises(WicexpError, match=f"occurrence={occurrence!r} is not valid: 'bank' occurs twice"):
        wicexp.find_use(TWO_BANKS, "bank", occurrence=occurrence)


def test_offsets_and_marks_come_before_an_occurrence():
    assert wicexp.find_use(TWO_BANKS, "bank", (23, 28), occurrence=0).focus == 5
    assert wicexp.find_use(TWO_BANKS.replace("banks", "<t>banks</t>"), "bank", occurrence=0).focus == 5
