"""report.html, which needs no other file, and beside it a folder with each of its tables and plots."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from wicexp.io import plotting
from wicexp.report import plots, study_tables
from wicexp.report.files import replace_report
from wicexp.report.leaderboard import leaderboard
from wicexp.report.study import Section, Study
from wicexp.report.study_tables import Comparison
from wicexp.report.table import Table
from wicexp.report.terms import definitions
from wicexp.results.stats import logistic
from wicexp.results.stored_runs import saved_plots

_MISTAKES = 20


@dataclass
class _Files:
    """Collects each table and plot for the report's folder, and gives what the page needs to show it."""

    contents: dict[str, bytes] = field(default_factory=dict)

    def table(self, table: Table) -> Table | None:
        if not table.rows:
            return None
        for suffix, text in (("csv", table.csv()), ("md", table.markdown()), ("tex", table.latex())):
            self.contents[f"{table.name}.{suffix}"] = text.encode(errors="replace")
        return table

    def plot(self, name: str, figure: Figure | None) -> str | None:
        if figure is None:
            return None
        return self.image(name, {kind: plotting.render(figure, kind) for kind in ("png", "pdf")})

    def image(self, name: str, renderings: dict[str, bytes]) -> str:
        for kind, content in renderings.items():
            self.contents[f"{name}.{kind}"] = content
        return f"data:image/png;base64,{base64.b64encode(renderings['png']).decode()}"


def write_report(study: Study, path: Path, comparisons: Sequence[Comparison] = ()) -> None:
    """The caller has called `check_report_files`, before its own work."""
    files = _Files()
    with plotting.style():
        content = {
            "leaderboard": files.table(leaderboard(study)),
            "trade_off": files.plot("quality-and-speed", plots.quality_and_speed(study)),
            "sections": [_section(section, files, comparisons) for section in study.sections],
            "models": files.table(study_tables.models_table(study)),
            "learning": files.plot("learning-curves", plots.learning_curves(study)),
            "runs": len({run.folder for run in study.runs}),
            "folder": path.stem,
        }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(content, definitions=definitions, defined=set())
    replace_report(path, page.encode(errors="replace"), files.contents)


def _section(section: Section, files: _Files, comparisons: Sequence[Comparison]) -> dict[str, Any]:
    winner, has_more = section.winner, len(section.main) < len(section.systems)
    return {
        "title": section.title,
        "metric": study_tables.metric_name(section.info),
        "winner": section.describe(winner) if section.has_dev else None,
        "is_nested": winner.is_nested,
        "caveats": " ".join(
            [study_tables.tie_note(section), *study_tables.control_notes(section), *section.caveats()]
        ).strip(),
        "figures": {split: study_tables.figure(winner, split) for split in section.sizes if winner.figures(split)},
        "results": files.table(study_tables.results_table(section)),
        "results_plot": files.plot(f"{section.name}-{section.info.metric}", plots.main_metric(section)),
        "parts": files.table(study_tables.parts_table(section)),
        "every_C": files.table(study_tables.results_table(section, every_C=True)) if has_more else None,
        "seeds": files.table(study_tables.seeds_table(section)),
        "comparisons": files.table(study_tables.comparisons_table(section, comparisons)),
        "C": files.table(study_tables.C_table(section)),
        "C_plot": files.plot(f"{section.name}-C", plots.over_C(section)),
        "task_plots": _task_plots(section, files),
        "subject": section.describe(winner),
        "slices": files.table(study_tables.slices_table(section)),
        "slices_plot": files.plot(f"{section.name}-slices", plots.by_slice(section)),
        "mistakes": _mistakes(section),
        "defined": set(),
    }


def _task_plots(section: Section, files: _Files) -> dict[str, str | None]:
    """By caption. A kind that is not registered drew its plots when it ran, since a report runs none of its code."""

    def name(number: int) -> str:
        return f"{section.name}-scores" + (f"-{number + 1}" if number else "")

    if drawn := plots.of_the_kind(section):
        return {caption: files.plot(name(at), figure) for at, (caption, figure) in enumerate(drawn.items())}
    trial, images = section.winner.first, dict[str, str | None]()
    for at, (caption, png) in enumerate(saved_plots(trial.run.folder, section.task).items()):
        if trial.record.chosen and png.exists():
            paths = [path for path in (png, png.with_suffix(".pdf")) if path.exists()]
            images[caption] = files.image(name(at), {path.suffix[1:]: path.read_bytes() for path in paths})
    return images


def _mistakes(section: Section) -> list[dict[str, Any]]:
    """From dev, so that reading them cannot fit a system to test."""
    trial = section.winner.first
    answers = trial.answers("dev")
    if not (answers and answers.pairs and answers.is_yes_or_no):
        return []
    log_odds, wrong = np.array(answers.log_odds[trial.position]), np.flatnonzero(~answers.right(trial.position))
    worst = wrong[np.argsort(-np.abs(log_odds[wrong]), kind="stable")[:_MISTAKES]]
    return [
        {"row": at + 1, "pair": answers.pairs[at], "said": log_odds[at] > 0, "probability": logistic(abs(log_odds[at]))}
        for at in worst.tolist()
    ]
