"""The W&B workspace for ablations. Its panels draw the rows of the terminal's tables, which `row_runs` lays out."""

import os
from typing import Any

from wicexp.errors import WicexpError
from wicexp.report.tracking.dashboard_layout import DashboardLayout, TaskPanels
from wicexp.report.tracking.row_runs import SERIES, SYSTEM, curve_key, score_key
from wicexp.report.tracking.wandb_run import is_logged_in

# W&B reads this variable when it is imported.
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as views

Panel = panels.BarPlot | panels.LinePlot | panels.ParallelCoordinatesPlot | panels.WeavePanelSummaryTable

_TRAINING_CURVES = ("train/loss", "valid/loss", "valid/pseudo_perplexity", "valid/perplexity", "train/tokens_per_s")
_MOST_ROWS = 100
"""The most rows that a panel draws. By default, W&B silently draws only the ten latest."""


def workspace(entity: str, project: str, layout: DashboardLayout) -> views.Workspace:
    """Build the workspace: each task's panels, the swept settings, the training curves and the tables."""
    sections: dict[str, list[Panel]] = {task.title: _task_panels(task) for task in layout.tasks}
    if layout.tasks:
        sections["All settings"] = [_settings_panel(layout)]
    sections["Training"] = [panels.LinePlot(title=name, x="step", y=[name]) for name in _TRAINING_CURVES]
    sections["Tables"] = [
        panels.WeavePanelSummaryTable(table_name=name) for name in ("leaderboard", "results", "predictions")
    ]
    filters = [views.Metric("Group") == layout.group] if layout.group else []
    return views.Workspace(
        entity=entity,
        project=project,
        name=f"wicexp ablations: {layout.group}" if layout.group else "wicexp ablations",
        sections=[views.Section(name=name, panels=list(members), is_open=True) for name, members in sections.items()],
        settings=views.WorkspaceSettings(max_runs=_MOST_ROWS),
        runset_settings=views.RunsetSettings(filters=filters),
    )


def _task_panels(task: TaskPanels) -> list[Panel]:
    """Return a task's panels: two bar plots for each split, without and with intervals, a plot over C, and a table."""
    by_system: dict[str, Any] = {"groupby": SYSTEM, "groupby_aggfunc": "mean", "max_runs_to_show": _MOST_ROWS}
    task_panels: list[Panel] = []
    for split in task.splits:
        key = score_key(task.name, split, task.metric)
        title = f"{split} {task.metric}"
        task_panels.append(panels.BarPlot(title=title, metrics=[key], max_bars_to_show=_MOST_ROWS, **by_system))
        interval_keys = [f"{key}_low", key, f"{key}_high"]
        with_intervals = panels.BarPlot(
            title=f"{title}, with its 95% interval",
            metrics=list(interval_keys),
            max_bars_to_show=len(interval_keys) * _MOST_ROWS,
            **by_system,
        )
        task_panels.append(with_intervals)
    if task.has_C:
        over_C = panels.LinePlot(
            title=f"dev {task.metric} over C",
            x="C",
            y=[curve_key(task.name, task.metric)],
            log_x=True,
            groupby=SERIES,
            groupby_aggfunc="mean",
            max_runs_to_show=_MOST_ROWS,
        )
        task_panels.append(over_C)
    if task.table:
        task_panels.append(panels.WeavePanelSummaryTable(table_name=task.table))
    return task_panels


def _settings_panel(layout: DashboardLayout) -> Panel:
    """Return a plot of parallel coordinates, from the swept settings to the first task's scores."""
    first = layout.tasks[0]
    axes = []
    for key in layout.swept:
        axes.append(panels.ParallelCoordinatesPlotColumn(panels.Config(key), log=True if key == "C" else None))
    for split in first.splits:
        key = score_key(first.name, split, first.metric)
        axes.append(panels.ParallelCoordinatesPlotColumn(panels.SummaryMetric(key)))
    return panels.ParallelCoordinatesPlot(title=f"From settings to {first.metric}", columns=axes)


def as_json(view: views.Workspace) -> str:
    """Return the workspace as the JSON that would be sent to W&B. The library has no public method for this."""
    return view._to_model().spec.model_dump_json(by_alias=True, exclude_none=True, indent=1)


def save(entity: str | None, project: str, layout: DashboardLayout) -> str:
    """Add the workspace to the project as a saved view, and return its address."""
    if not is_logged_in():
        raise WicexpError("You are not logged in to W&B. Run wandb login, or add --dry-run to print the workspace.")
    try:
        entity = entity or wandb.Api().default_entity or ""
        return workspace(entity, project, layout).save().url
    except Exception as error:
        raise WicexpError(f"W&B did not save the dashboard in the project {project}: {error}") from error
