"""`wicexp report`: one page and one set of tables for any finished runs."""

import argparse
from pathlib import Path

from wicexp.results.stored_runs import REPORT, RESULTS
from wicexp.runs.jobs import write_report


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)

    # A file among the runs is another system's predictions.
    prediction_files = [path for path in options.runs if path.is_file() and path.name != RESULTS]
    runs = [path for path in options.runs if path not in prediction_files]
    predictions = {}
    for text in [*map(str, prediction_files), *options.predictions]:
        name, file = _name_and_file(text)
        if name in predictions:
            parser.error("two files of predictions have the same name. Give each file a name: --predictions NAME=FILE")
        predictions[name] = file

    tables = write_report(
        runs,
        page=options.output,
        predictions=predictions,
        compare=options.compare,
        threshold=options.threshold,
        metric=options.metric,
        rename=options.rename,
        only=options.only,
    )
    print(tables)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("wicexp report", description="Compare finished runs, and write a page about them.")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder, or a folder of run folders")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="PAGE",
        help=f"the HTML file to write (default: {REPORT}, inside RUN if there is only one RUN)",
    )
    parser.add_argument(
        "--compare",
        nargs=2,
        type=int,
        action="append",
        default=[],
        metavar=("A", "B"),
        help="test these two systems, by their # in the tables; may be repeated "
        "(default: the system selected on dev against the rest)",
    )
    parser.add_argument(
        "--predictions",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="another system's table with the columns id and score, and perhaps split and task; may be repeated",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        help="the score above which --predictions count as 'same meaning' (default: fitted on their train or dev rows)",
    )
    parser.add_argument(
        "--metric",
        metavar="py:MODULE.NAME",
        help="the metric for --predictions, if the task's metric is not registered",
    )
    parser.add_argument(
        "--rename",
        action="extend",
        nargs="+",
        default=[],
        metavar="OLD=NEW",
        help="show models, baselines, states or similarities under other names",
    )
    parser.add_argument(
        "--only",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="show only these models, baselines, states or similarities",
    )
    return parser


def _name_and_file(text: str) -> tuple[str, str]:
    """Split [NAME=]FILE. NAME defaults to the file's stem, and a path that exists is never split at its "="."""
    name, _, file = text.partition("=")
    if file and not Path(text).exists():
        return name, file
    return Path(text).name.partition(".")[0], text
