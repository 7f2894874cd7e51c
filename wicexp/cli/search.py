"""`wicexp search`: find the uses in a corpus that mean what a word means in an example."""

import argparse
from pathlib import Path

from wicexp.analysis.search import SearchHits
from wicexp.cli.arguments import MODEL_HELP, count, is_model, model_parser, opened_model, span
from wicexp.cli.study_options import CORPUS_HELP, add_corpus_options, as_paths, study_inputs, table_bytes
from wicexp.cli.writing import check_csv_name, write_outputs
from wicexp.io.outputs import check_outputs, is_stream
from wicexp.io.terminal import escape_control_characters
from wicexp.report.table import one_line

_SHOWN_EACH_SIDE = 42
_ELLIPSIS_LENGTH = 4


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    begins_with_a_model = len(options.positionals) > 2 and is_model(options.positionals[0])
    if begins_with_a_model and not options.model:
        options.model = options.positionals.pop(0)
    sentence, *corpora = options.positionals
    if not corpora:
        parser.error("give an example sentence and a corpus")
    check_csv_name(options.output)
    check_outputs([options.output], inputs=study_inputs(options, corpora))

    hits = opened_model(options).search(
        sentence,
        as_paths(corpora),
        word=options.word,
        span=options.span,
        count=options.count,
        uses=options.uses,
        state=options.state,
        seed=options.seed,
        metadata=options.metadata,
        document=options.document,
        pos=options.pos,
        variants=options.variants,
    )
    if options.output and is_stream(options.output):
        write_outputs({options.output: table_bytes(hits.rows())})
        return
    try:
        if options.output:
            write_outputs({options.output: table_bytes(hits.rows())})
    finally:  # A full disk must not cost the hits, nor a closed pipe the file.
        _show(hits)
    if options.output:
        print(escape_control_characters(f"\nThe table is {options.output}"))


def _parser() -> argparse.ArgumentParser:
    purpose = "Find the uses in a corpus that mean what a word means in an example."
    parser = model_parser("search", purpose, takes_model=False)
    parser.usage = "%(prog)s [MODEL] SENTENCE CORPUS [CORPUS ...] [options]"
    parser.add_argument(
        "positionals", nargs="+", metavar="[MODEL] SENTENCE CORPUS", help=f"MODEL is {MODEL_HELP}. {CORPUS_HELP}"
    )
    parser.add_argument("--model", metavar="MODEL", help="the same as MODEL")
    parser.add_argument("--word", help="the target word. Or mark it in the sentence, as in <t>fine</t>")
    parser.add_argument("--span", type=span, metavar="START:END", help="the target's characters in the sentence")
    parser.add_argument("-n", "--count", type=count, default=20, help="how many hits to give (default: 20)")
    parser.add_argument("--uses", type=count, default=5000, help="the most uses to search (default: 5000)")
    add_corpus_options(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="also write the hits as CSV")
    return parser


def _show(hits: SearchHits) -> None:
    """Print a concordance, with the words in one column and each source below its sentence."""
    is_calibrated = hits[0].probability is not None
    figure = "the probability of the same sense" if is_calibrated else "the cosine"
    print(f"The best {len(hits):,} of {hits.compared:,} uses, each with {figure}\n")
    for hit in hits:
        before, word, after = hit.use.shortened(_SHOWN_EACH_SIDE)
        value = hit.score if hit.probability is None else hit.probability
        print(one_line(f"{value:.2f}  {before:>{_SHOWN_EACH_SIDE + _ELLIPSIS_LENGTH}}[{word}]{after}"))
        print(one_line(f"      {hit.use.citation}"))
