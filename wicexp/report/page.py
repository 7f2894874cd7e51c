"""Write the self-contained report.html, and beside it a folder with each table and plot as a file."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from wicexp.data.text.uses import Pair
from wicexp.io import plotting
from wicexp.report import notes, plots, study_tables, subsets
from wicexp.report.files import replace_report
from wicexp.report.latex import latex_floats
from wicexp.report.leaderboard import leaderboard, standings
from wicexp.report.models_table import models_table
from wicexp.report.number_formats import metric_name, system_score
from wicexp.report.section import Section
from wicexp.report.significance import Comparison
from wicexp.report.study import Study
from wicexp.report.table import Table
from wicexp.report.terms import new_definitions
from wicexp.results.stats import logistic
from wicexp.results.stored_runs import saved_plots

_MOST_MISTAKES = 20


class _Mistake(NamedTuple):
    row: int
    pair: Pair
    predicted_same: bool
    confidence: float


@dataclass
class _ReportFolder:
    """The files for the report's folder. Each method adds some, and returns what the page needs to show them."""

    contents: dict[str, bytes] = field(default_factory=dict)

    def add_table(self, table: Table) -> Table | None:
        """Keep a table in each format, and return it. A table without rows gives None."""
        if not table.rows:
            return None
        formats = {"csv": table.csv(), "md": table.markdown(), "tex": latex_floats(table)}
        for suffix, text in formats.items():
            self.contents[f"{table.name}.{suffix}"] = text.encode(errors="replace")
        return table

    def add_plot(self, name: str, figure: Figure | None) -> str | None:
        """Keep a figure as PNG and PDF, and return the PNG as a data URL."""
        if figure is None:
            return None
        return self.add_image(name, {suffix: plotting.render(figure, suffix) for suffix in ("png", "pdf")})

    def add_image(self, name: str, content_by_suffix: dict[str, bytes]) -> str:
        """Keep a rendered figure, and return its PNG as a data URL."""
        for suffix, content in content_by_suffix.items():
            self.contents[f"{name}.{suffix}"] = content
        return f"data:image/png;base64,{base64.b64encode(content_by_suffix['png']).decode()}"


def write_report(study: Study, path: Path, comparisons: Sequence[Comparison] = ()) -> None:
    """Write the page and its folder. Call `check_report_files` first, before any long work."""
    folder = _ReportFolder()
    rows = standings(study)
    with plotting.style():
        content = {
            "leaderboard": folder.add_table(leaderboard(study)),
            "leaderboard_plot": folder.add_plot("leaderboard", plots.models_by_tasks(study, rows)),
            "speed_plot": folder.add_plot("quality-and-speed", plots.quality_and_speed(rows)),
            "sections": [_section_content(section, folder, comparisons) for section in study.sections],
            "models": folder.add_table(models_table(study)),
            "learning_curves": folder.add_plot("learning-curves", plots.learning_curves(study)),
            "run_count": len({run.folder for run in study.runs}),
            "folder": path.stem,
        }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    # The template defines each term once, and collects the terms that it has defined in the set `defined`.
    page = template.render(content, new_definitions=new_definitions, defined=set())
    replace_report(path, page.encode(errors="replace"), folder.contents)


def _section_content(section: Section, folder: _ReportFolder, comparisons: Sequence[Comparison]) -> dict[str, object]:
    """Return the template's variables for one task."""
    selected = section.selected
    caveats = notes.tie_notes(section) + notes.hidden_notes(section) + notes.baseline_notes(section) + section.caveats()
    scored_splits = [split for split in section.sizes if selected.seed_scores(split)]
    has_more_rows = len(section.main) < len(section.systems)
    return {
        "title": section.title,
        "metric": metric_name(section.info),
        "has_dev": section.has_dev,
        "selected": section.describe(selected),
        "is_nested": selected.is_nested,
        "caveats": " ".join(caveats),
        "scores": {split: system_score(selected, split) for split in scored_splits},
        "results": folder.add_table(study_tables.results_table(section)),
        "results_plot": folder.add_plot(f"{section.name}-{section.info.metric}", plots.main_metric(section)),
        "subsets": folder.add_table(subsets.subsets_table(section)),
        "every_C": folder.add_table(study_tables.results_table(section, every_C=True)) if has_more_rows else None,
        "seeds": folder.add_table(study_tables.seeds_table(section)),
        "comparisons": folder.add_table(study_tables.comparisons_table(section, comparisons)),
        "C": folder.add_table(study_tables.C_table(section)),
        "C_plot": folder.add_plot(f"{section.name}-C", plots.over_C(section)),
        "task_plots": _task_plots(section, folder),
        "slices": folder.add_table(subsets.slices_table(section)),
        "slices_plot": folder.add_plot(f"{section.name}-slices", plots.by_slice(section)),
        "mistakes": _most_confident_mistakes(section),
        "defined": set(),
    }


def _task_plots(section: Section, folder: _ReportFolder) -> dict[str, str | None]:
    """Return the task's own plots by caption.

    A report runs no code of an unregistered task, so such a task's plots are read from its run folder.
    """

    def file_name(number: int) -> str:
        return f"{section.name}-scores" if number == 1 else f"{section.name}-scores-{number}"

    images: dict[str, str | None] = {}
    figures = plots.drawn_by_the_task(section)
    for number, (caption, figure) in enumerate(figures.items(), start=1):
        images[caption] = folder.add_plot(file_name(number), figure)
    trial = section.selected.first
    if images or not trial.record.chosen:  # A run draws only the system that it selected itself.
        return images
    png_files = saved_plots(trial.run.folder, section.task)
    for number, (caption, png) in enumerate(png_files.items(), start=1):
        if png.exists():
            paths = {"png": png, "pdf": png.with_suffix(".pdf")}
            contents = {suffix: path.read_bytes() for suffix, path in paths.items() if path.exists()}
            images[caption] = folder.add_image(file_name(number), contents)
    return images


def _most_confident_mistakes(section: Section) -> list[_Mistake]:
    """Return the selected system's mistakes on dev. Test is left out, so that no one tunes a system on it."""
    trial = section.selected.first
    predictions = trial.labelled_predictions("dev")
    if not (predictions and predictions.pairs and predictions.is_yes_or_no):
        return []
    log_odds = predictions.scores(trial.position)
    confidences = logistic(np.abs(log_odds))
    wrong = np.flatnonzero(~predictions.right(trial.position)).tolist()
    wrong.sort(key=lambda index: -abs(log_odds[index]))
    mistakes = []
    for index in wrong[:_MOST_MISTAKES]:
        mistake = _Mistake(
            row=index + 1,
            pair=predictions.pairs[index],
            predicted_same=bool(log_odds[index] > 0),
            confidence=float(confidences[index]),
        )
        mistakes.append(mistake)
    return mistakes
