"""`wicexp report`: one page and one set of tables for any finished runs."""

import argparse
from pathlib import Path

from wicexp.results.stored_runs import REPORT, RESULTS
from wicexp.runs.jobs import write_report


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("wicexp report", description="Compare finished runs, and write a page about them.")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder, or a folder that holds some")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PAGE", help=f"default: {REPORT}, inside RUN if there is only one"
    )
    parser.add_argument(
        "--compare",
        nargs=2,
        type=int,
        action="append",
        default=[],
        metavar=("A", "B"),
        help="test these two systems, by their # in the tables; may be repeated (default: the winner against the rest)",
    )
    parser.add_argument(
        "--predictions",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="another system's table with the columns id and score, and perhaps split and task; may be repeated",
    )
    parser.add_argument(
        "--threshold", type=float, help="above which its scores say yes (default: fitted on its train or dev rows)"
    )
    parser.add_argument("--metric", metavar="py:MODULE.NAME", help="to score it with, if the task's is not registered")
    options = parser.parse_intermixed_args(arguments)
    tables = [path for path in options.runs if path.is_file() and path.name != RESULTS]
    named = [_named(text) for text in [*map(str, tables), *options.predictions]]
    if len(dict(named)) < len(named):
        parser.error("two files of predictions have the same name. Give each its own: --predictions NAME=FILE")
    runs = [path for path in options.runs if path not in tables]
    print(write_report(runs, options.output, dict(named), options.compare, options.threshold, options.metric))


def _named(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    return (name, path) if path and not Path(text).exists() else (Path(text).name.partition(".")[0], text)
