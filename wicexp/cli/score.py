"""`wicexp score`: a prediction for each pair in a file."""

from pathlib import Path

from tqdm import tqdm

from wicexp.api.loading import DefaultModel
from wicexp.api.verdicts import Verdict
from wicexp.cli.arguments import add_grain, input_file, model_files, model_parser, opened_model, require_file
from wicexp.cli.writing import check_csv_name, write_csv
from wicexp.data.pair_files import gold_name
from wicexp.io.outputs import check_outputs

_COLUMNS = ["id", "same", "probability"]


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    parser = model_parser("score", "Write id,same,probability for each pair, in the order of the input.")
    parser.add_argument(
        "pairs", type=input_file, metavar="PAIRS", help="CSV, TSV, xlsx, JSON Lines, JSON, WiC's format, or -"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the CSV file to write (default: standard output)"
    )
    parser.add_argument("--skip-bad", action="store_true", help="give bad rows an empty answer, and score the rest")
    add_grain(parser)
    options = parser.parse_intermixed_args(arguments)
    require_file(options.pairs)
    check_csv_name(options.output)
    labels = options.pairs.parent / gold_name(options.pairs.name)
    check_outputs([options.output], inputs=[options.pairs, labels, *model_files(options)])
    model = opened_model(options)
    verdicts = model.stream_scores(options.pairs, skip_bad=options.skip_bad, grain=options.grain)
    with_progress = tqdm(verdicts, "Scoring", unit=" pairs", leave=False, disable=None, delay=2)
    if isinstance(model, DefaultModel) or model.similarity or options.grain:
        write_csv(options.output, _COLUMNS, (_cells(verdict) for verdict in with_progress))
    else:
        # Without a fitted threshold, the raw score is the only answer.
        rows = ([*_cells(verdict), verdict.score] for verdict in with_progress)
        write_csv(options.output, [*_COLUMNS, "score"], rows)


def _cells(verdict: Verdict) -> list[str | None]:
    same = None if verdict.same is None else str(verdict.same).lower()
    probability = None if verdict.probability is None else f"{verdict.probability:.4f}"
    return [verdict.id, same, probability]
