"""Reading pairs from each kind of file."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import INPUTS, refusal, succeed

from wicexp import WicexpError
from wicexp.data.pair_files import read_pairs, read_split
from wicexp.data.text.find_target import WINDOW, find_use
from wicexp.data.text.word_search import occurrences
from wicexp.io import cells
from wicexp.io.rows import BadRows, Columns, read_table
from wicexp.tasks.pairs.benchmark import read_wic

CLEAN = list(csv.reader((INPUTS / "pairs/clean.csv").read_text("utf-8").splitlines()))
TARGETS = ["bank bank", "runs ran", "Light light", "draw Draw", "mice mouse", "charge charge"]
TWINS = sorted(path for path in (INPUTS / "twins").iterdir() if ".clean." not in path.name)


def targets(path):
    return [
        " ".join(use.words[use.focus] for use in pair.uses) for pair in read_split(Path(path), needs_labels=False).pairs
    ]


def faults(text):
    Path("pairs.csv").write_text(text)
    bad = BadRows("")
    return [row.pair is not None for row in read_pairs(Path("pairs.csv"), bad)], bad.lines


@pytest.mark.parametrize("path", sorted((INPUTS / "pairs").iterdir()), ids=lambda path: path.name)
def test_each_kind_of_file_gives_the_same_targets(path):
    assert targets(path) == TARGETS


def test_a_workbook_is_read_from_the_sheet_that_has_the_table():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    header, *rows = CLEAN
    sheet.append(["Pilot"])
    sheet.append([])
    sheet.append([*header, "Label"])
    for index, (row_id, *other_cells) in enumerate(rows):
        sheet.append([float(row_id), *other_cells, index % 2 == 0])
    sheet["H5"] = "a remark"
    book.save("pairs.xlsx")
    assert targets("pairs.xlsx") == TARGETS
    assert read_split(Path("pairs.xlsx")).labels == [True, False] * 3
    assert next(read_pairs(Path("pairs.xlsx"), BadRows(""))).id == "1"
    Path("cut.xlsx").write_bytes(Path("pairs.xlsx").read_bytes()[:2000])
    with pytest.raises(WicexpError, match="damaged"):
        targets("cut.xlsx")


@given(
    st.lists(st.tuples(*[st.text('a é,;|"\n=', max_size=8)] * 2), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_that_a_spreadsheet_writes_reads_back(tmp_path_factory, cells, mark, encoding, ending, quoting):
    rows = [[f"r{index}", *row] for index, row in enumerate(cells)]
    text = io.StringIO()
    csv.writer(text, delimiter=mark, lineterminator=ending, quoting=quoting).writerows([["ID", "Text", "label"], *rows])
    path = tmp_path_factory.getbasetemp() / "table"
    path.write_bytes(text.getvalue().encode(encoding))
    found = list(read_table(path, Columns(("id", "text", "label"))))
    assert [list(row.cells.values()) for row in found] == rows
    assert not any(row.fault for row in found)


@given(st.lists(st.dictionaries(st.text(max_size=3), st.text(max_size=9), max_size=2), max_size=6), st.integers(1, 30))
def test_a_json_list_reads_back_in_pieces_of_any_size(items, size):
    text = json.dumps(items, indent=1)
    pieces = iter([text[at : at + size] for at in range(0, len(text), size)])
    assert [item for _, item in cells.json_items(pieces, Path())] == items


@pytest.mark.parametrize("labels", ["T F", "true FALSE", "1 0", "Yes no"])
def test_labels_in_any_common_spelling_are_read(labels):
    Path("pairs.csv").write_text(
        "word,sentence1,sentence2,label\n" + "".join(f"a,a,a,{label}\n" for label in labels.split())
    )
    assert read_split(Path("pairs.csv")).labels == [True, False]


@pytest.mark.parametrize("saving", [{"delimiter": "\t"}, {"delimiter": ";"}, {"quoting": csv.QUOTE_ALL}])
def test_wics_format_reads_the_same_from_a_spreadsheet(saving):
    rows = [["go", "V", "1-0", '" Go , now "', "Go ; stay"], ["go", "V", "0-1", " Gone", "We went "]]
    Path("plain.txt").write_text("".join("\t".join(row) + "\n" for row in rows))
    with Path("saved.txt").open("w", newline="") as file:
        csv.writer(file, **saving).writerows([["Pilot"], rows[0], [""] * 5, rows[1]])
    assert read_split(Path("saved.txt"), needs_labels=False) == read_split(Path("plain.txt"), needs_labels=False)
    assert targets("plain.txt") == ["Go Go", "Gone went"]


def test_a_bad_row_spoils_only_itself():
    lines = ['a,"a b,a', "a,a,a", "a,a, or so,a", 'a,a,a b"', "a,b,c", "a,,a", "a,a,a"]
    kept, messages = faults("\n".join(["word,sentence1,sentence2", *lines]))
    assert kept == [False, True, False, True, False, False, True]
    causes = [
        "row 2: it has a quote",
        "row 4: it has 4 cells",
        "row 6: No form of 'a' is in sentence1. No",
        "row 7: sentence1 is",
    ]
    assert [message[: len(cause)] for message, cause in zip(messages, causes, strict=True)] == causes


def test_quotes_in_a_plain_tsv_are_text():
    Path("pairs.tsv").write_text(
        'word\tsentence1\tsentence2\tstart1\tend1\ngo\t"Go," he said.\t"We go\t1\t3\ngo\tgo\tgo on"\t\t\n'
    )
    first, second = read_split(Path("pairs.tsv"), needs_labels=False).pairs
    assert first.uses[0] == (('"', "Go", ",", '"', "he", "said", "."), 1)
    assert second.uses[1].words == ("go", "on", '"')


def test_a_cell_or_a_line_past_its_limit_is_refused():
    assert "more than 1,000,000" in faults(f"word,sentence1,sentence2\na,a {'b ' * 500_000},a\n")[1][0]
    with pytest.raises(WicexpError, match="line 2: a line may have 10,000,000"):
        faults("word,sentence1,sentence2\n" + "a" * 11_000_000)


@pytest.mark.parametrize(
    ("word", "sentence", "target"),
    [
        ("break", "It broke.", "broke"),
        ("leaf", "The leaves fell.", "leaves"),
        ("leave", "She left.", "left"),
        ("ran", "He runs.", "runs"),
        ("saw", "I see the saw.", "saw"),
        ("give up", "She gave  up.", "gave up"),
        ("e-mail", "Two e-mails came.", "e-mails"),
        ("cafe\u0301", "İ “CAFÉ’s” shut", "CAFÉ"),
        ("银行", "他去了银行取钱", "银行"),
    ],
)
def test_the_target_is_found_from_any_form(word, sentence, target):
    use = find_use(sentence, word)
    assert use.words[use.focus] == target


def test_a_word_inside_another_is_not_the_target():
    for word in ("see", "bank", "corn", "car"):
        assert occurrences("The banker is caring for a seed at the embankment's corner.", word) == []


def test_a_range_of_years_does_not_make_a_file_wics():
    row = {"word": "bank", "sentence1": "In the war, 1939-1945, the bank shut, sadly.", "sentence2": "A bank."}
    Path("pairs.jsonl").write_text(json.dumps(row))
    Path("pairs.txt").write_text("|".join(row) + "\n" + "|".join(row.values()))
    assert targets("pairs.jsonl") == targets("pairs.txt") == ["bank bank"]


def test_a_target_deep_in_a_long_text_gets_a_window():
    use = find_use("one " * 5000 + "bank" + " two" * 5000, "bank")
    assert use == (("one",) * WINDOW + ("bank",) + ("two",) * WINDOW, WINDOW)


def test_real_wic_and_superglue_select_the_same_words(real_data):
    def places(pairs):
        uses = (use for pair in pairs for use in pair.uses)
        return [("".join(filter(str.isalnum, "".join(words[:focus]))), words[focus]) for words, focus in uses]

    theirs = read_split(real_data / "superglue_wic/unlabelled_5428.jsonl", needs_labels=False).pairs
    assert places(read_wic(real_data / "wic", ["train"])["train"].pairs) == places(theirs)
    assert len(theirs) == 5428


def test_the_lemma_alone_finds_real_dev_targets(real_data):
    found = []
    for pair in read_wic(real_data / "wic", ["dev"])["dev"].pairs:
        for words, focus in pair.uses:
            start = len(" ".join([*words[:focus], ""]))
            found.append(occurrences(" ".join(words), pair.lemma) == [(start, start + len(words[focus]))])
    assert sum(found) / len(found) >= 0.98


@pytest.mark.parametrize("path", TWINS, ids=lambda path: path.name)
def test_a_twin_scores_as_its_clean_file_does(trained, path):
    clean = path.with_name(path.name.partition(".")[0] + ".clean.csv")
    assert succeed("score", trained, path).out == succeed("score", trained, clean).out
    assert [pair.uses for pair in read_split(path, needs_labels=False).pairs] == [
        pair.uses for pair in read_split(clean, needs_labels=False).pairs
    ]


def test_a_workbook_with_pairs_in_two_sheets_is_refused(trained):
    book = openpyxl.Workbook()
    book.active.append(["Notes, which are no table"])
    for name in ("first", "second"):
        book.create_sheet(name).append(["word", "sentence1", "sentence2"])
    book["first"].append(["bank", "A bank.", "The bank."])
    book.save("pairs.xlsx")
    assert len(succeed("score", trained, "pairs.xlsx").out.splitlines()) == 2
    book["second"].append(["bank", "One bank.", "That bank."])
    book.save("pairs.xlsx")
    assert "sheets 'first', 'second'" in refusal("score", trained, "pairs.xlsx")
