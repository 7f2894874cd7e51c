"""The options and the tables that `senses`, `change` and `search` share."""

import argparse
import glob
from collections.abc import Mapping, Sequence
from pathlib import Path

from wicexp.cli.arguments import count, model_files
from wicexp.cli.writing import csv_bytes
from wicexp.data.index.occurrence import Cell
from wicexp.data.paths import user_path
from wicexp.data.wordnet import PARTS_OF_SPEECH
from wicexp.report.table import csv_value

CORPUS_HELP = "A CORPUS is a file, a folder or a glob in any corpus format, such as a table with a column text"


def add_period_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that divide a corpus into periods or categories."""
    parser.add_argument(
        "--by",
        metavar="COLUMN",
        help="group the documents by a column or a metadata field, such as year, author, file or folder",
    )
    parser.add_argument("--bin", type=count, metavar="N", help="the number of years in a period (default: 1)")


def add_corpus_options(parser: argparse.ArgumentParser, variants_help: str = "other spellings of the word") -> None:
    """Add the options that say how the corpus is read, and which uses are taken."""
    parser.add_argument("--metadata", type=user_path, metavar="FILE", help="a table with a row for each file")
    parser.add_argument("--document", metavar="COLUMN", help="which rows of a table are one document (default: each)")
    parser.add_argument("--pos", choices=PARTS_OF_SPEECH, help="take only the uses with this part of speech")
    parser.add_argument("--variants", nargs="+", metavar="SPELLING", help=variants_help)
    parser.add_argument("--state", help="the encoder state to use (default: the state of the model's similarity)")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the sample (default: 0)")


def study_inputs(options: argparse.Namespace, corpora: Sequence[str]) -> list[Path]:
    """Return all that a study reads, which no output may change."""
    metadata = [options.metadata] if options.metadata else []
    return [*map(user_path, corpora), *metadata, *model_files(options)]


def as_paths(corpora: Sequence[str]) -> list[str | Path]:
    """Make a `Path` of each name that the model would otherwise take for a text, if no such file exists."""
    return [corpus if is_corpus(corpus) and " " not in corpus else Path(corpus) for corpus in corpora]


def is_corpus(argument: str) -> bool:
    """Whether an argument names a file or a folder, or is a glob that matches any."""
    path = str(user_path(argument))
    return bool(glob.glob(glob.escape(path)) or glob.glob(path, recursive=True))  # noqa: PTH207


def table_bytes(rows: Sequence[Mapping[str, Cell]]) -> bytes:
    """Format rows as CSV, with every column that any of them has."""
    header = list({column: None for row in rows for column in row})
    full_rows = []
    for row in rows:
        cells = {column: row.get(column) for column in header}
        full_rows.append(_with_fitting_offsets(cells))
    return csv_bytes([{column: _spelled(cell) for column, cell in row.items()} for row in full_rows])


def _with_fitting_offsets(row: dict[str, Cell]) -> dict[str, Cell]:
    """Shift a use's offsets if its sentence gets an apostrophe, which keeps a spreadsheet from running it."""
    sentence, start, end = row.get("sentence"), row.get("start"), row.get("end")
    if not (isinstance(sentence, str) and isinstance(start, int) and isinstance(end, int)):
        return row
    shift = len(str(csv_value(sentence))) - len(sentence)
    return row | {"start": start + shift, "end": end + shift}


def _spelled(cell: Cell) -> Cell:
    return str(cell).lower() if isinstance(cell, bool) else cell
