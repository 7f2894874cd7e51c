"""Legacy encodings and escapes in a user's files."""

from pathlib import Path

import openpyxl
import pytest
from support.corpora import prose

from wicexp.errors import WicexpError
from wicexp.io.cells import parse_number
from wicexp.io.rows import Columns, read_lines, read_table


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Он сидел на берегу реки и смотрел на воду. Банк поднял ставки по вкладам."),
        ("gb18030", "他坐在河岸上看着水流。银行今天提高了存款的利率，很多人都去排队。"),
        ("shift_jis", "彼は川の岸に座って水を見ていた。銀行は今日、預金の金利を上げました。"),
        ("iso8859-7", "Καθόταν στην όχθη του ποταμού και κοίταζε το νερό. Η τράπεζα αύξησε τα επιτόκια."),
    ],
)
def test_a_legacy_encoding_is_read(encoding, text):
    Path("corpus.txt").write_bytes(("The mill stands by the river.\n" * 5 + f"{text}\n" * 20).encode(encoding))
    assert prose("corpus.txt")[0].endswith(text)


def test_utf8_is_read_after_a_megabyte_of_ascii():
    Path("lines.txt").write_bytes(("The mill stands by the river.\n" * 40_000 + "A café.\n").encode())
    assert list(read_lines(Path("lines.txt")))[-1] == "A café."


def test_a_legacy_encoding_after_a_megabyte_of_ascii_is_refused_by_name():
    Path("lines.txt").write_bytes(("The mill stands by the river.\n" * 40_000 + "A café.\n").encode("cp1252"))
    with pytest.raises(WicexpError, match="Save it as UTF-8"):
        list(read_lines(Path("lines.txt")))


@pytest.mark.parametrize(("cell", "number"), [("2.5", 2.5), (" 2,5", 2.5), ("nan", None), ("inf", None), ("two", None)])
def test_a_number_may_have_a_decimal_comma_and_must_be_finite(cell, number):
    assert parse_number(cell) == number


def test_a_workbooks_escaped_line_ends_are_line_ends():
    book = openpyxl.Workbook()
    book.active.append(["text"])
    book.active.append(["one_x000D_\ntwo"])
    book.save("book.xlsx")
    assert [row.cells["text"] for row in read_table(Path("book.xlsx"), Columns(("text",)))] == ["one\ntwo"]
