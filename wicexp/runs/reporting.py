"""Write one report about any finished runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.report import study_tables
from wicexp.report.files import check_report_files
from wicexp.report.leaderboard import leaderboard
from wicexp.report.other_systems import add_predictions
from wicexp.report.rows import choose_rows
from wicexp.report.study import Study
from wicexp.results.metrics import Metric
from wicexp.results.stored_runs import MODEL, REPORT, find_runs, load_runs


def report_on_runs(
    locations: Sequence[Path],
    *,
    page: Path | None,
    other_systems: Sequence[tuple[str, Path]],
    compare: Sequence[Sequence[int]],
    threshold: float | None,
    metric: Metric | str | None,
    rename: Mapping[str, str] | Sequence[str],
    only: Sequence[str],
) -> str:
    """Write the page, and give its tables as text. `wicexp.write_report` explains the arguments."""
    from wicexp.report.page import write_report  # Imported late, since matplotlib is slow to load.

    if page is None:
        is_one_folder = len(locations) == 1 and locations[0].is_dir()
        page = locations[0] if is_one_folder else Path()
    is_named_by_user = not page.is_dir()
    if not is_named_by_user:
        page = page / REPORT
    if page.suffix.lower() not in (".html", ".htm"):
        raise WicexpError(f"{page} is not a page: give a name that ends in .html, or a folder that exists.")

    run_folders = find_runs(locations)
    inputs = [file for _, file in other_systems] + [folder / MODEL for folder in run_folders]
    check_report_files(page, inputs, is_named=is_named_by_user)

    study = Study([run for folder in run_folders for run in load_runs(folder)])
    for name, file in other_systems:
        add_predictions(study, file, name, threshold, metric)
    choose_rows(study, rename=rename, only=only)
    comparisons = study_tables.chosen_comparisons(study, compare)
    write_report(study, page, comparisons)

    tables = study_tables.summary_tables(study)
    tables += [study_tables.comparisons_table(section, comparisons) for section in study.sections]
    tables.append(leaderboard(study))
    texts = [table.text() for table in tables if table.rows]
    return "\n\n".join([*texts, f"The report is {page}"])
