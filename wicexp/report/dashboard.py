"""The W&B workspace for ablations. It names only what `tracker` logs."""

import os
from typing import Any

from wicexp.errors import WicexpError
from wicexp.report.tracker import is_logged_in

os.environ.setdefault("WANDB_ERROR_REPORTING", "false")

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as views


def workspace(entity: str, project: str, group: str | None = None, metric: str = "accuracy") -> views.Workspace:
    figures = [f"{split}/{metric}" for split in ("dev", "test")]
    dev, C = panels.SummaryMetric(figures[0]), panels.Config("C")
    columns = [panels.Config(name) for name in ("model_name", "model_seed", "state", "similarity", "C")]
    axes = [panels.ParallelCoordinatesPlotColumn(column, log=column == C or None) for column in columns]
    axes += [panels.ParallelCoordinatesPlotColumn(panels.SummaryMetric(name)) for name in figures]
    sections: dict[str, list[Any]] = {
        "State × similarity": [
            panels.BarPlot(title=name, metrics=[name], groupby="recipe", groupby_aggfunc="mean") for name in figures
        ],
        f"{metric.capitalize()} over C": [panels.ScatterPlot(title=f"{figures[0]} over C", x=C, y=dev, log_x=True)],
        "All settings": [panels.ParallelCoordinatesPlot(title=f"From settings to {metric}", columns=axes)],
        "Training": [
            panels.LinePlot(title=name, x="step", y=[name])
            for name in ("train/loss", "valid/pseudo_perplexity", "valid/perplexity", "train/tokens_per_s")
        ],
        "Tables": [panels.WeavePanelSummaryTable(table_name=name) for name in ("results", "predictions")],
    }
    return views.Workspace(
        entity=entity,
        project=project,
        name="wicexp ablations" + (f": {group}" if group else ""),
        sections=[views.Section(name=name, panels=members, is_open=True) for name, members in sections.items()],
        runset_settings=views.RunsetSettings(filters=[views.Metric("Group") == group] if group else []),
    )


def as_json(view: views.Workspace) -> str:
    return view._to_model().spec.model_dump_json(by_alias=True, exclude_none=True, indent=1)


def save(entity: str | None, project: str, group: str | None, metric: str = "accuracy") -> str:
    """Add the workspace to the project as a saved view, and give its address."""
    if not is_logged_in():
        raise WicexpError("You are not logged in to W&B. Run wandb login, or add --dry-run to print the workspace.")
    try:
        return workspace(entity or wandb.Api().default_entity or "", project, group, metric).save().url
    except Exception as error:
        raise WicexpError(f"W&B did not save the dashboard in the project {project}: {error}") from error
