"""`wicexp change`: rank words by how far their use differs between periods, or between two corpora."""

import argparse
import os
import textwrap
from collections import defaultdict
from pathlib import Path

from wicexp.analysis.change_page import draw_figures, render_page
from wicexp.analysis.change_results import Changes
from wicexp.cli.arguments import MODEL_HELP, count, input_file, is_model, model_parser, opened_model
from wicexp.cli.change_files import ChangeFiles
from wicexp.cli.study_options import (
    CORPUS_HELP,
    add_corpus_options,
    add_period_options,
    as_paths,
    study_inputs,
    table_bytes,
)
from wicexp.cli.writing import write_outputs
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.io.outputs import check_outputs, stamp_for
from wicexp.io.rows import read_lines
from wicexp.io.terminal import escape_control_characters
from wicexp.report.table import align_columns, one_line

_WORDS_SHOWN = 40
_LINE_WIDTH = 100


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    corpora = options.positionals
    if not options.model and _begins_with_a_model(corpora, has_periods=bool(options.by)):
        options.model = corpora.pop(0)
    if not options.by and len(corpora) != 2:
        parser.error("give an old and a new corpus, or give --by with the field that has each text's year")
    if options.output and options.output.suffix.lower() == ".csv":
        parser.error("-o takes a folder, or NAME.html, beside which NAME.csv is written")

    inputs = study_inputs(options, corpora)
    stamp = stamp_for(*map(os.path.realpath, inputs), str([options.by, options.bin, options.document, options.pos]))
    files = ChangeFiles.choose(options.output, stamp)
    outputs = [files.page, *files.tables.values()]
    check_outputs(outputs, inputs=[*inputs, options.words_file], folders=[files.figure_folder])
    files.refuse_foreign_files(stamp)

    words = _named_words(options)
    paths = as_paths(corpora)
    changes = opened_model(options).change(
        old_corpus=paths if options.by else paths[0],
        new_corpus=None if options.by else paths[1],
        words=words,
        uses=options.uses,
        state=options.state,
        seed=options.seed,
        by=options.by,
        bin=options.bin,
        metadata=options.metadata,
        document=options.document,
        pos=options.pos,
        variants=_variants(options.variants or []),
    )
    if not any(change.senses for change in changes):
        print(_notes(changes))
        raise WicexpError("None of the words is common enough on both sides of a split.")
    try:
        _write(changes, files, corpora, stamp)
    finally:  # A full disk must not cost the ranking, nor a closed pipe the files.
        print(align_columns([list(map(one_line, cells)) for cells in changes.table()[: _WORDS_SHOWN + 1]]))
        print(_notes(changes))
    print(escape_control_characters(f"The page is {files.page}, and the table {files.tables['change']}"))


def _parser() -> argparse.ArgumentParser:
    purpose = "Rank words by how far their use differs between periods, or between two corpora."
    parser = model_parser("change", purpose, takes_model=False)
    parser.usage = (
        "%(prog)s [MODEL] CORPUS --by COLUMN [options]\n       %(prog)s [MODEL] OLD_CORPUS NEW_CORPUS [options]"
    )
    parser.add_argument(
        "positionals", nargs="+", metavar="[MODEL] CORPUS", help=f"MODEL is {MODEL_HELP}. {CORPUS_HELP}"
    )
    parser.add_argument("--model", metavar="MODEL", help="the same as MODEL. With --by, a file of vectors needs this")
    parser.add_argument("--words", nargs="+", default=[], help="the words to rank (default: found by screening)")
    parser.add_argument("--words-file", type=input_file, metavar="FILE", help="a word on each line")
    add_period_options(parser)
    parser.add_argument("--uses", type=count, help="how many uses to sample in each period (default: 300 in all)")
    add_corpus_options(parser, variants_help="other spellings. With several words, write each as WORD=SPELLING")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help="the folder for the page, tables and figures, or NAME.html to put them beside that (default: change)",
    )
    return parser


def _begins_with_a_model(positionals: list[str], *, has_periods: bool) -> bool:
    """Tell MODEL CORPUS from CORPUS CORPUS. Under --by, a file is a corpus, so word vectors need --model."""
    if not has_periods:
        return len(positionals) == 3
    first = positionals[0]
    return len(positionals) > 1 and is_model(first) and not user_path(first).is_file()


def _named_words(options: argparse.Namespace) -> list[str] | None:
    """Return the words of --words and --words-file, or None if the user gave neither."""
    if not options.words_file:
        return options.words or None
    return options.words + [line for line in read_lines(options.words_file) if line.strip()]


def _variants(arguments: list[str]) -> list[str] | dict[str, list[str]]:
    """Return the spellings as they are, or by their words if each is written as WORD=SPELLING."""
    if not any("=" in argument for argument in arguments):
        return arguments
    spellings_by_word = defaultdict(list)
    for argument in arguments:
        word, equals, spelling = argument.partition("=")
        if not equals:
            raise WicexpError(f"Say whose variant {argument!r:.60} is, as in --variants show=shew.")
        spellings_by_word[word].append(spelling)
    return spellings_by_word


def _write(changes: Changes, files: ChangeFiles, corpora: list[str], stamp: str) -> None:
    """Replace all of an earlier result's files together, and then remove its figures of other words."""
    rows_by_table = {
        "change": changes.rows(),
        "shares": changes.share_rows(),
        "uses": changes.use_rows(),
        "senses": changes.sense_rows(),
        "frequencies": changes.frequency_rows(),
    }
    contents = {path: table_bytes(rows_by_table[name]) for name, path in files.tables.items()}
    figures = draw_figures(changes)
    contents |= {files.figure_folder / f"{name}.pdf": pdf for name, pdf in figures.pdfs.items()}
    stamps = [stamp, *map(stamp_for, contents.values())]
    contents[files.page] = render_page(changes, figures, corpora, stamps)

    files.refuse_foreign_files(stamp)  # The user may have edited a table while the words were encoded.
    outdated_figures = [path for path in files.earlier_figures() if path not in contents]
    write_outputs(contents)
    for path in outdated_figures:
        path.unlink()


def _notes(changes: Changes) -> str:
    """List the words that have each note, after an empty line."""
    words_by_note = defaultdict(list)
    for change in changes:
        if change.note:
            words_by_note[change.note].append(change.word)
    lines = [""]
    for note, words in sorted(words_by_note.items()):
        line = one_line(f"{note[0].upper()}{note[1:]}: {', '.join(words[:_WORDS_SHOWN])}")
        lines.append(textwrap.fill(line, _LINE_WIDTH, subsequent_indent="  "))
    return "\n".join(lines)
