"""The tables that W&B gets, by the keys that they are logged under."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wicexp.report.answers import prediction_columns, prediction_columns_without_text, selected_position
from wicexp.report.distinct import distinct
from wicexp.report.leaderboard import leaderboard
from wicexp.report.study import Study
from wicexp.report.study_tables import results_table
from wicexp.results.stored_runs import Run

if TYPE_CHECKING:
    import wandb


def study_tables(study: Study) -> dict[str, "wandb.Table"]:
    """Return the tables that the terminal shows: each task's results, and the leaderboard."""
    tables = [results_table(section) for section in study.sections]
    tables.append(leaderboard(study))
    wandb_tables = {}
    for table in tables:
        if table.rows:
            columns, rows = table.plain()
            wandb_tables[table.name] = _wandb_table(columns, rows)
    return wandb_tables


def run_tables(runs: Sequence[Run], *, with_text: bool) -> dict[str, "wandb.Table"]:
    """Return a table of every record, and for each task a table of the selected system's predictions on dev."""
    records = [record.row() for run in runs for record in run.records]
    names = distinct(name for record in records for name in record)
    record_rows = [[record.get(name) for name in names] for record in records]
    tables = {"results": _wandb_table(names, record_rows)}
    tabulate = prediction_columns if with_text else prediction_columns_without_text
    for run in runs:
        if "dev" in run.predictions:
            key = "predictions" if run is runs[0] else f"predictions_{run.scored[0].task}"
            columns = tabulate(run.predictions["dev"], selected_position(run))
            item_rows = list(zip(*columns.values(), strict=True))
            tables[key] = _wandb_table(list(columns), item_rows)
    return tables


def _wandb_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> "wandb.Table":
    import wandb

    return wandb.Table(list(columns), [list(row) for row in rows], allow_mixed_types=True)
