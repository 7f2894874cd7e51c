"""`wicexp change`: rank words by how far their use differs between two corpora."""

import argparse
import os
from pathlib import Path

from wicexp.analysis.change import WordChange
from wicexp.analysis.change_page import render_page
from wicexp.cli.arguments import count, input_file, model_files, model_parser, opened_model
from wicexp.cli.writing import csv_bytes, write_outputs
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.io.outputs import check_outputs, has_stamp, may_replace, numbered_names, stamp_for
from wicexp.io.rows import read_lines
from wicexp.io.terminal import escape_control_characters
from wicexp.report.table import align_columns, one_line

_WORDS_SHOWN = 40
_DEFAULT_FOLDER = Path("change")
_PAGE = "change.html"


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    options = _parser().parse_intermixed_args(arguments)

    corpora_and_model = [user_path(options.old), user_path(options.new), *model_files(options)]
    stamp = stamp_for(*map(os.path.realpath, corpora_and_model))
    page = _page_path(options.output, stamp)
    table = page.with_suffix(".csv")
    check_outputs([page, table], inputs=[*corpora_and_model, options.words_file])
    _refuse_foreign_files(page, stamp, is_named=page == options.output)

    words = _named_words(options)
    model = opened_model(options)
    changes = model.change(options.old, options.new, words, uses=options.uses, state=options.state, seed=options.seed)
    if not changes[0].senses:
        raise WicexpError("None of the words is common enough in both corpora.")

    table_content = csv_bytes([change.row() for change in changes])
    page_content = render_page(changes, options.old, options.new, stamps=[stamp, stamp_for(table_content)])
    try:
        write_outputs({table: table_content, page: page_content})
    finally:  # A full disk must not cost the ranking, nor a closed pipe the files.
        print(_ranking(changes))
    print(escape_control_characters(f"\nThe page is {page}, and the table {table}"))


def _parser() -> argparse.ArgumentParser:
    parser = model_parser("change", "Rank words by how far their use differs between two corpora.")
    parser.add_argument("old", metavar="OLD_CORPUS", help="a file, a folder or a glob, in any corpus format")
    parser.add_argument("new", metavar="NEW_CORPUS")
    parser.add_argument(
        "--words", nargs="+", default=[], help="the words to rank (default: the 100 commonest content words)"
    )
    parser.add_argument("--words-file", type=input_file, metavar="FILE", help="a word on each line")
    parser.add_argument("--uses", type=count, default=150, help="how many uses to sample in each corpus (default: 150)")
    parser.add_argument("--state", help="the encoder state to use (default: the state of the model's similarity)")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the sample (default: 0)")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help="the folder for the page and the table, or NAME.html to write it and NAME.csv (default: change)",
    )
    return parser


def _named_words(options: argparse.Namespace) -> list[str] | None:
    """Return the words of --words and --words-file, or None if the user gave neither."""
    if not options.words_file:
        return options.words or None
    return options.words + [line for line in read_lines(options.words_file) if line.strip()]


def _page_path(output: Path | None, stamp: str) -> Path:
    """Return the page's path. By default its folder is the first of change/, change-2/ and so on that is free."""
    if output:
        return output if output.suffix.lower() in (".html", ".htm") else output / _PAGE
    pages = (folder / _PAGE for folder in numbered_names(_DEFAULT_FOLDER) if not folder.is_file())
    return next(page for page in pages if may_replace(page, stamp) and _may_replace_table(page))


def _may_replace_table(page: Path) -> bool:
    """Whether the table beside a page is absent or unedited. The page holds the stamp of the table as written."""
    table = page.with_suffix(".csv")
    return not os.path.lexists(table) or (table.is_file() and has_stamp(page, stamp_for(table.read_bytes())))


def _refuse_foreign_files(page: Path, stamp: str, *, is_named: bool) -> None:
    """Refuse to replace a file that is not wicexp's own result, unless it is a page that the user named."""
    if not is_named and not may_replace(page, stamp):
        raise WicexpError(f"{page} exists, and is not wicexp's page for these corpora and this model. Give another -o.")
    if not _may_replace_table(page):
        table = page.with_suffix(".csv")
        raise WicexpError(f"The table would replace {table}, which is not as wicexp wrote it. Give another -o.")


def _ranking(changes: list[WordChange]) -> str:
    rows = [["word", "change", "corrected p", "old uses", "new uses"]]
    for result in changes[:_WORDS_SHOWN]:
        if result.senses:
            scores = [f"{result.change:.3f}", f"{result.p_value:.3f}", f"{result.old_uses:,}", f"{result.new_uses:,}"]
            rows.append([one_line(result.word), *scores])
    return align_columns(rows)
