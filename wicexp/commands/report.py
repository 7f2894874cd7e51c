"""`wicexp report`: one page and one set of tables for any finished runs."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.report import study_tables
from wicexp.report.runs import REPORT, RESULTS, find_runs, load_run
from wicexp.report.study import Study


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
    options = parser.parse_intermixed_args(arguments)
    locations = [location.expanduser() for location in options.runs]
    page = options.output or (locations[0] if len(locations) == 1 and locations[0].is_dir() else Path()) / REPORT
    page = page / REPORT if page.is_dir() else page
    if page.suffix.lower() not in (".html", ".htm"):
        raise WicexpError(f"-o {page} is not a page: give a name that ends in .html, or a folder that exists.")
    study = Study([load_run(folder) for folder in find_runs(locations)])
    comparisons = study_tables.chosen_comparisons(study, options.compare)
    from wicexp.report.page import write_report

    write_report(study, page, comparisons)
    tables = study_tables.summary_tables(study)
    tables += [study_tables.comparisons_table(section, comparisons) for section in study.sections]
    print("\n\n".join([*(table.text() for table in tables if table.rows), f"The report is {page}"]))


def conclude_sweep(
    folder: Path, jobs: Sequence[Path], wants_report: bool, failures: dict[str, str], over_C: bool = False
) -> None:
    """Print what the finished jobs come to and write their report. Then fail, if any job did."""
    if finished := [job for job in jobs if any(job.rglob(RESULTS))]:
        study = Study([load_run(run) for run in find_runs(finished)])
        tables = study_tables.summary_tables(study) + [study_tables.C_table(own) for own in study.sections if over_C]
        print("".join(f"\n{table.text()}\n" for table in tables if table.rows), flush=True)
        # A folder that is another run's keeps its own report.
        page = folder / (REPORT if folder in jobs or not (folder / "run.json").exists() else f"sweep-{REPORT}")
        if wants_report:
            from wicexp.report.page import write_report

            write_report(study, page)
        print(f"Saved in {folder}" + f". The report is {page}" * wants_report, flush=True)
    if failures:
        lines = "".join(f"\n  {job}: {cause}" for job, cause in failures.items())
        raise WicexpError(f"Not every job finished. Repeating the command runs only what is missing.{lines}")
