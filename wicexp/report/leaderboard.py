"""Several tasks in one table: a row for each model."""

from statistics import fmean
from typing import NamedTuple

from wicexp.report.study import Section, Study, System, best_on_dev
from wicexp.report.study_tables import figure, number
from wicexp.report.table import Cell, Number, Table

SPEED, MEAN = "words/s", "mean"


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
        systems = [best_on_dev(some) if some else None for some in own]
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
    sections, rows = study.sections, list[list[Cell]]()
    for name, systems, mean, speed in standings(study):
        cells = [
            figure(system, section.last_split) if system else None
            for section, system in zip(sections, systems, strict=True)
        ]
        rows.append(
            [
                name,
                *cells,
                None if mean is None else Number(mean),
                None if speed is None else Number(float(f"{speed:.3g}"), ",.0f"),
            ]
        )
    titles = [
        section.info.title + section.name.removeprefix(section.task) + " (dev)" * (section.last_split == "dev")
        for section in sections
    ]
    table = Table("leaderboard", "Leaderboard, with 95% intervals", ["model", *titles, MEAN, SPEED], rows)
    if not rows:
        return table
    for section, title in zip(sections, titles, strict=True):
        table = table.with_best([title], section.info.higher_is_better)
    table = table.with_best([MEAN, SPEED])
    notes = ["The metrics are " + ", ".join(f"{s.info.metric} for {s.info.title}" for s in sections) + "."]
    notes.append("The mean counts a correlation out of 100, like the rest.")
    baselines = list(map(_baseline, sections))
    further = {
        "no model": [
            (system.recipe.control, system.mean(s.last_split)) if system else None
            for s, system in zip(sections, baselines, strict=True)
        ]
    }
    for label, at in (("published baseline", 0), ("best published", -1)):
        further[label] = [
            (p[at].system, p[at].figure) if (p := s.info.published) and s.last_split == "test" else None
            for s in sections
        ]
    for label, entries in further.items():
        if any(entries):
            known = list(zip(sections, entries, strict=True))
            table.rows.append([label, *(entry and number(s.info, entry[1]) for s, entry in known), None, None])
            notes.append(
                f"{label.capitalize()}: "
                + ", ".join(f"{entry[0]} for {s.info.title}" for s, entry in known if entry)
                + "."
            )
    return Table(table.name, table.title, table.columns, table.rows, " ".join(notes)).compact()


def _baseline(section: Section) -> System | None:
    controls = [system for system in section.systems if not system.recipe.model]
    return best_on_dev(controls) if controls else None
