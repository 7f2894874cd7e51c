"""Dividing documents into periods and categories."""

from pathlib import Path

import pytest
from support.indexes import collection_of, found_uses
from support.made_up import write

from wicexp.data.index.periods import divide, year_of
from wicexp.errors import WicexpError


@pytest.mark.parametrize(
    ("value", "year"),
    [
        *[
            (date, 1865)
            for date in ("1865", "1865-07-04T10:00:00Z", "4.7.1865", "July 4th, 1865", "18650704", "c. 1865")
        ],
        ("1860s", 1860),
        *[(other, None) for other in ("n.d.", "Carroll (1832-1898)", "12", "123456", "novels/1865.txt")],
    ],
)
def test_the_year_of_a_date(value, year):
    assert year_of(value) == year


def test_periods_start_at_multiples_of_their_length_and_other_values_are_categories():
    periods, index_of = divide(["1790", "1801-03-04", "1824", "1825", ""], "date", 25)
    assert (periods.names, periods.is_ordered) == (["1775", "1800", "1825"], True)
    assert index_of == {"1790": 0, "1801-03-04": 1, "1824": 1, "1825": 2}
    periods, _ = divide(["part 10", "part 2"], "part", None)
    assert (periods.names, periods.is_ordered) == (["part 2", "part 10"], False)
    with pytest.raises(WicexpError, match="'Whig', which is no date"):
        divide(["Whig"], "party", 25)


def test_a_table_of_metadata_dates_the_files_of_a_folder():
    write("novels/old/a.txt", ["The bank fell."])
    write("novels/b.txt", ["The bank rose."])
    write("about.csv", ["File;Year;Author", "a;1850;Someone", "novels/b.txt;1920;Another"])
    uses = found_uses("bank", "novels", by="year", metadata=Path("about.csv"))
    assert sorted((use.period, use.metadata["Author"]) for use in uses) == [("1850", "Someone"), ("1920", "Another")]
    assert collection_of("novels", by="folder").periods.names == ["novels", "novels/old"]
    write("novels/c.txt", ["The bank."])
    with pytest.raises(WicexpError, match=r"no row for 1 of the corpus's files, such as novels/c\.txt"):
        collection_of("novels", metadata=Path("about.csv"))


def test_the_summary_says_what_counts_as_a_document_and_a_missing_field_lists_the_others():
    write("rows.csv", ["book,text", "a,The bank fell.", "a,It rose again.", "b,The end came."])
    assert "in 3 documents from 1 file. Each row counts" in collection_of("rows.csv").catalogue.summary()
    assert "in 2 documents" in collection_of("rows.csv", document="book").catalogue.summary()
    with pytest.raises(WicexpError, match="The fields are: book, file, folder"):
        collection_of("rows.csv", by="year")


def test_folders_that_are_named_by_years_and_loosely_written_dates_give_periods():
    periods, _ = divide(["corpus/1800", "corpus/1850"], "folder", 50)
    assert (periods.names, periods.is_ordered) == (["1800", "1850"], True)
    periods, index_of = divide(["3 März 1850", "London, 1880", "n.d."], "date", None)
    assert periods.names == ["1850", "1880"]
    assert "n.d." not in index_of


def test_metadata_may_lie_in_the_corpus_and_its_empty_cells_erase_nothing():
    write("texts/a.jsonl", ['{"year": 1850, "text": "The bank fell."}'])
    write("texts/b.jsonl", ['{"year": 1850, "text": "The bank rose."}'])
    write("texts/about.csv", ["file,year", "a,", "b,1920"])
    uses = found_uses("bank", "texts", by="year", metadata=Path("texts/about.csv"))
    assert sorted(use.period for use in uses) == ["1850", "1920"]
