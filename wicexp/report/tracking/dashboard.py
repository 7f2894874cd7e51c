"""The W&B workspace for ablations. Its panels draw the rows of the terminal's tables, which `cells` lays out."""

import os
from typing import Any

from wicexp.errors import WicexpError
from wicexp.report.tracking.cells import SERIES, SYSTEM, curve_key, figure_key
from wicexp.report.tracking.dashboard_layout import Layout, TaskPanels
from wicexp.report.tracking.wandb_run import is_logged_in

os.environ.setdefault("WANDB_ERROR_REPORTING", "false")

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as views

_TRAINING_CURVES = ("train/loss", "valid/loss", "valid/pseudo_perplexity", "valid/perplexity", "train/tokens_per_s")
_MOST_ROWS = 100
"""W&B would otherwise draw only the ten latest, and leave out the rest without a word."""


def workspace(entity: str, project: str, layout: Layout) -> views.Workspace:
    sections: dict[str, list[Any]] = {task.title: _task_panels(task) for task in layout.tasks}
    if layout.tasks:
        sections["All settings"] = [_settings_panel(layout)]
    sections["Training"] = [panels.LinePlot(title=name, x="step", y=[name]) for name in _TRAINING_CURVES]
    sections["Tables"] = [
        panels.WeavePanelSummaryTable(table_name=name) for name in ("leaderboard", "results", "predictions")
    ]
    return views.Workspace(
        entity=entity,
        project=project,
        name="wicexp ablations" + (f": {layout.group}" if layout.group else ""),
        sections=[views.Section(name=name, panels=members, is_open=True) for name, members in sections.items()],
        settings=views.WorkspaceSettings(max_runs=_MOST_ROWS),
        runset_settings=views.RunsetSettings(filters=[views.Metric("Group") == layout.group] if layout.group else []),
    )


def _task_panels(task: TaskPanels) -> list[Any]:
    """A bar for each row and baseline, the same with the ends of its interval, and a line over C for each series."""
    by_system: dict[str, Any] = {"groupby": SYSTEM, "groupby_aggfunc": "mean", "max_runs_to_show": _MOST_ROWS}
    found: list[Any] = []
    for split in task.splits:
        key, title = figure_key(task.name, split, task.metric), f"{split} {task.metric}"
        found.append(panels.BarPlot(title=title, metrics=[key], max_bars_to_show=_MOST_ROWS, **by_system))
        found.append(
            panels.BarPlot(
                title=f"{title}, with its 95% interval",
                metrics=[f"{key}_low", key, f"{key}_high"],
                max_bars_to_show=3 * _MOST_ROWS,
                **by_system,
            )
        )
    if task.has_C:
        found.append(
            panels.LinePlot(
                title=f"dev {task.metric} over C",
                x="C",
                y=[curve_key(task.name, task.metric)],
                log_x=True,
                groupby=SERIES,
                groupby_aggfunc="mean",
                max_runs_to_show=_MOST_ROWS,
            )
        )
    if task.table:
        found.append(panels.WeavePanelSummaryTable(table_name=task.table))
    return found


def _settings_panel(layout: Layout) -> Any:
    first = layout.tasks[0]
    axes = [panels.ParallelCoordinatesPlotColumn(panels.Config(key), log=key == "C" or None) for key in layout.swept]
    for split in first.splits:
        key = figure_key(first.name, split, first.metric)
        axes.append(panels.ParallelCoordinatesPlotColumn(panels.SummaryMetric(key)))
    return panels.ParallelCoordinatesPlot(title=f"From settings to {first.metric}", columns=axes)


def as_json(view: views.Workspace) -> str:
    return view._to_model().spec.model_dump_json(by_alias=True, exclude_none=True, indent=1)


def save(entity: str | None, project: str, layout: Layout) -> str:
    """Add the workspace to the project as a saved view, and give its address."""
    if not is_logged_in():
        raise WicexpError("You are not logged in to W&B. Run wandb login, or add --dry-run to print the workspace.")
    try:
        return workspace(entity or wandb.Api().default_entity or "", project, layout).save().url
    except Exception as error:
        raise WicexpError(f"W&B did not save the dashboard in the project {project}: {error}") from error
