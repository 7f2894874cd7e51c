"""`wicexp senses`: find the senses that a word has in a corpus."""

import argparse
import os
import re
from pathlib import Path

from wicexp.analysis.clustering import Clustering, InducedSense
from wicexp.cli.arguments import MODEL_HELP, count, is_model, model_parser, opened_model
from wicexp.cli.study_options import (
    CORPUS_HELP,
    add_corpus_options,
    add_period_options,
    as_paths,
    is_corpus,
    study_inputs,
    table_bytes,
)
from wicexp.cli.writing import check_csv_name, write_outputs
from wicexp.data.index.occurrence import Occurrence
from wicexp.errors import WicexpError
from wicexp.io.outputs import check_outputs, file_name_for, may_replace, numbered_names, stamp_for
from wicexp.io.terminal import escape_control_characters
from wicexp.models.language_check import READY_MULTILINGUAL
from wicexp.report.table import align_columns, one_line

_SHOWN_EACH_SIDE = 70
_MOST_PERIODS_SHOWN = 30
_POSITIONALS_HELP = f"MODEL is {MODEL_HELP}. {CORPUS_HELP}"


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if len(options.positionals) < 2:
        parser.error("give a word and a corpus")
    if options.clusters == 1:
        parser.error("-k needs 2 or more")
    if options.output and options.output.suffix.lower() not in (".png", ".pdf", ".svg"):
        parser.error("the plot's name must end in .png, .pdf or .svg. For a table, give --csv")
    if not options.model and _begins_with_a_model(options.positionals):
        options.model = options.positionals.pop(0)
    word, *corpora = options.positionals

    inputs = study_inputs(options, corpora)
    stamp = stamp_for(word, *sorted(map(os.path.realpath, inputs)))
    plot = options.output or _default_plot(word, stamp)
    check_csv_name(options.csv)
    check_outputs([plot, options.csv], inputs=inputs)

    clustering = opened_model(options).senses(
        word,
        as_paths(corpora),
        clusters=options.clusters,
        uses=options.uses,
        state=options.state,
        seed=options.seed,
        by=options.by,
        bin=options.bin,
        metadata=options.metadata,
        document=options.document,
        pos=options.pos,
        variants=options.variants,
    )
    image_format = plot.suffix.lower().removeprefix(".")
    contents = {plot: _plot(clustering, image_format, stamp)}
    if options.csv:
        contents[options.csv] = table_bytes(clustering.rows())
    try:
        write_outputs(contents)
    finally:  # A full disk must not cost the clusters, nor a closed pipe the files.
        _show(clustering, options.examples)
    print(escape_control_characters(f"\nThe plot is {plot}"))


def _parser() -> argparse.ArgumentParser:
    parser = model_parser("senses", "Find a word's senses, and show typical sentences of each.", takes_model=False)
    parser.usage = "%(prog)s [MODEL] WORD CORPUS [CORPUS ...] [options]"
    parser.add_argument("positionals", nargs="+", metavar="[MODEL] WORD CORPUS", help=_POSITIONALS_HELP)
    parser.add_argument("--model", metavar="MODEL", help="the same as MODEL. The first argument is then the word")
    parser.add_argument("-k", "--clusters", type=count, help="the number of clusters (default: found from the uses)")
    parser.add_argument("--uses", type=count, default=1000, help="how many uses to sample (default: 1000)")
    parser.add_argument("--examples", type=count, default=4, help="sentences for each cluster (default: 4)")
    add_period_options(parser)
    add_corpus_options(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="PLOT", help="PNG, PDF or SVG (default: senses-WORD.png)")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write every sampled use with its cluster")
    return parser


def _begins_with_a_model(positionals: list[str]) -> bool:
    """Tell MODEL WORD CORPUS from WORD CORPUS CORPUS, and refuse where both fit or neither does."""
    if len(positionals) < 3:
        return False
    first, second = positionals[:2]
    if first in ("ready", READY_MULTILINGUAL) or re.search(r"[/:]", first):
        return True
    second_is_corpus = is_corpus(second)
    if not is_model(first) and not second_is_corpus:
        raise WicexpError(
            f"{first} is no model, and there is no corpus {second}. "
            "Give WORD CORPUS [CORPUS ...], perhaps with a MODEL before them."
        )
    if is_model(first) and second_is_corpus and not Path(first).suffix:
        raise WicexpError(
            f"{first} could be the model or the word, since {second} is a file or a folder too. "
            f"Name the model with --model {first}, or with --model ready for the default one."
        )
    return is_model(first)


def _default_plot(word: str, stamp: str) -> Path:
    """Return senses-WORD.png or, where that is not wicexp's plot of the same corpora and model, the next free name."""
    names = numbered_names(Path(f"senses-{file_name_for(word)}.png"))
    return next(path for path in names if may_replace(path, stamp))


def _plot(clustering: Clustering, image_format: str, stamp: str) -> bytes:
    from wicexp.analysis.figures import senses_figure
    from wicexp.io import plotting

    with plotting.style():
        figure = senses_figure(clustering, shows_shares=len(clustering.periods.names) > 1)
        return plotting.render(figure, image_format, stamp)


def _show(clustering: Clustering, examples: int) -> None:
    assigned_count = sum(map(len, clustering.clusters))
    sampled_count = assigned_count + len(clustering.unassigned)
    senses = "1 sense" if len(clustering.senses) == 1 else f"{len(clustering.senses)} senses"
    unassigned = f", with {len(clustering.unassigned):,} left unassigned" if clustering.unassigned else ""
    print(f"{sampled_count:,} of {clustering.total:,} uses, in {senses}{unassigned}")
    for sense in clustering.senses:
        print()
        _show_sense(sense, share=len(sense.uses) / assigned_count, examples=examples)
    if len(clustering.senses) > 1 and 1 < len(clustering.periods.names) <= _MOST_PERIODS_SHOWN:
        print(f"\n{_shares_table(clustering)}")


def _show_sense(sense: InducedSense, share: float, examples: int) -> None:
    print(one_line(f"{sense.number}. {share:.0%} {sense.label}"))
    for use in sense.uses[:examples]:
        _show_use(use)
    if sense.first:
        unread = f" ({sense.first.unread_before:,} earlier uses were not read)" if sense.first.unread_before else ""
        print(f"   First clear use, in {sense.first.year}{unread}:")
        _show_use(sense.first.use)


def _show_use(use: Occurrence) -> None:
    before, target, after = use.shortened(_SHOWN_EACH_SIDE)
    print(one_line(f"   {before}[{target}]{after}"))
    print(one_line(f"      {use.citation}"))


def _shares_table(clustering: Clustering) -> str:
    rows = [["", *(f"sense {sense.number}" for sense in clustering.senses)]]
    for period in clustering.periods.names:
        shares = clustering.shares_with_intervals(period)
        cells = ["" if share.share is None else f"{share.share:.0%} ({share.n})" for share in shares]
        rows.append([one_line(period), *cells])
    return align_columns(rows)
