"""Several tasks in one table: a row for each model."""

from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from wicexp.report.study import Section, Study
from wicexp.report.study_tables import figure, number
from wicexp.report.systems import System, best_on_dev, selected
from wicexp.report.table import Cell, Number, Table

SPEED, MEAN, SEEDS = "words/s", "mean", "seeds"
_CAUTION = "†"


class Standing(NamedTuple):
    name: str
    systems: list[System | None]
    """For each section, the one that was chosen without a look at test."""
    mean: float | None
    """Of its figures, out of 100, where it has all of them and all are shares or correlations."""
    speed: float | None


def standings(study: Study) -> list[Standing]:
    """The models, and then a sweep's untrained networks and word vectors. Empty for fewer than two tasks."""
    sections = study.sections
    if len({section.task for section in sections}) < 2:
        return []
    found = []
    subjects = dict.fromkeys(
        system.recipe[:2] for section in sections for system in section.systems if system.recipe.model
    )
    for model, control in sorted(subjects, key=lambda subject: bool(subject[1])):
        own = ([system for system in section.systems if system.recipe[:2] == (model, control)] for section in sections)
        systems = [selected(some) if some else None for some in own]
        if control == "no context":
            continue
        figures = [system.mean(section.last_split) for section, system in zip(sections, systems, strict=True) if system]
        has_mean = (
            len(figures) == len(sections) and all(s.info.higher_is_better for s in sections) and max(figures) <= 1
        )
        speeds = [
            trial.run.info.words_per_second for system in filter(None, systems) for trial in system.trials.values()
        ]
        speed = None if control or not any(speeds) else fmean(filter(None, speeds))
        name = f"{control} ({model})" if control else str(model)
        found.append(Standing(name, systems, 100 * fmean(figures) if has_mean else None, speed))
    return found


def leaderboard(study: Study) -> Table:
    sections, models = study.sections, standings(study)
    titles = list(map(_title, sections))
    columns = ["model", SEEDS, *(column for title in titles for column in (title, f"{title} sd")), MEAN, SPEED]
    has_seeds = any(len(system.trials) > 1 for model in models for system in model.systems if system)
    rows = [_model_row(model, sections, shows_seeds=has_seeds) for model in models]
    table = Table("leaderboard", "Leaderboard, with 95% intervals", columns, rows)
    if not rows:
        return table
    for section, title in zip(sections, titles, strict=True):
        table = table.with_best([title], higher_is_better=section.info.higher_is_better)
    table = table.with_best([MEAN, SPEED])

    metrics = ", ".join(f"{section.info.metric} for {section.info.title}" for section in sections)
    notes = [f"The metrics are {metrics}. The mean counts a correlation out of 100, like the rest."]
    if has_seeds:
        notes.append("Figures are means over all of a model's seeds, and sd is their standard deviation.")
    notes += [f"{_CAUTION} {caveat}" for section in sections for caveat in section.caveats()]
    for label, references in _references(sections).items():
        if any(references):
            cells: list[Cell] = []
            for section, reference in zip(sections, references, strict=True):
                cells += [number(section.info, reference.figure) if reference else None, None]
            table.rows.append([label, None, *cells, None, None])
            named = (f"{r.name} for {s.info.title}" for s, r in zip(sections, references, strict=True) if r)
            notes.append(f"{label.capitalize()}: {', '.join(named)}.")
    return replace(table, note="\n".join(notes)).compact()


def _title(section: Section) -> str:
    return section.info.title + section.name.removeprefix(section.task) + " (dev)" * (section.last_split == "dev")


def _model_row(model: Standing, sections: list[Section], *, shows_seeds: bool) -> list[Cell]:
    scored = [system for system in model.systems if system]
    row: list[Cell] = [f"{model.name} {_CAUTION}" if any(system.caveats for system in scored) else model.name]
    seed_counts = [len(system.trials) for system in scored]
    if not shows_seeds:
        row.append(None)
    elif len(set(seed_counts)) == 1:
        row.append(Number(seed_counts[0], "d"))
    else:  # Some seeds were not scored on every task.
        row.append("/".join(map(str, seed_counts)))
    for section, system in zip(sections, model.systems, strict=True):
        spread = system.spread(section.last_split) if system else None
        row.append(figure(system, section.last_split) if system else None)
        row.append(None if spread is None else number(section.info, spread))
    row.append(None if model.mean is None else Number(model.mean))
    row.append(None if model.speed is None else Number(float(f"{model.speed:.3g}"), ",.0f"))
    return row


class _Reference(NamedTuple):
    name: str
    figure: float


def _references(sections: list[Section]) -> dict[str, list[_Reference | None]]:
    """The rows below the models, by their labels. Each has a figure for each section, or None."""

    def without_a_model(section: Section) -> _Reference | None:
        system = _baseline(section)
        return _Reference(str(system.recipe.control), system.mean(section.last_split)) if system else None

    def published(section: Section, index: int) -> _Reference | None:
        if not section.info.published or section.last_split != "test":
            return None
        entry = section.info.published[index]
        return _Reference(f"{entry.system} ({entry.details})", entry.figure)

    return {
        "no model": list(map(without_a_model, sections)),
        "published baseline": [published(section, 0) for section in sections],
        "published, for reference": [published(section, -1) for section in sections],
    }


def _baseline(section: Section) -> System | None:
    controls = [system for system in section.systems if not system.recipe.model]
    return best_on_dev(controls) if controls else None
