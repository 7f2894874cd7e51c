"""`wicexp score`: a verdict for each pair in a file."""

from pathlib import Path

from tqdm import tqdm

from wicexp.api import Verdict, load
from wicexp.commands.arguments import check_files, input_file, model_parser, write_csv


def main(arguments: list[str]) -> None:
    parser = model_parser("score", "Write id,same,probability for each pair, in the order of the input.")
    parser.add_argument(
        "pairs", type=input_file, metavar="PAIRS", help="CSV, TSV, xlsx, JSON Lines, JSON, WiC's format, or -"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: stdout")
    parser.add_argument("--skip-bad", action="store_true", help="give bad rows an empty answer, and score the rest")
    options = parser.parse_intermixed_args(arguments)
    check_files(options.pairs, options.output)
    verdicts = load(options.model, options.device).stream_scores(options.pairs, options.skip_bad)
    shown = tqdm(verdicts, "Scoring", unit=" pairs", leave=False, disable=None, delay=2)
    write_csv(options.output, ["id", "same", "probability"], map(_cells, shown))


def _cells(verdict: Verdict) -> list[str | None]:
    same = None if verdict.same is None else str(verdict.same).lower()
    return [verdict.id, same, None if verdict.probability is None else f"{verdict.probability:.4f}"]
