"""Several tasks in one table: a row for each model, with its scores tested against the best in each column."""

from dataclasses import dataclass, replace
from statistics import fmean

from wicexp.report.distinct import distinct
from wicexp.report.notes import SEEDS_NOTE
from wicexp.report.number_formats import integer, metric_number, system_score
from wicexp.report.section import Section
from wicexp.report.significance import LEVEL, corrected_p_of_all_pairs
from wicexp.report.study import Study
from wicexp.report.systems import Recipe, System, best_on_dev
from wicexp.report.table import WORSE, Cell, Number, Table
from wicexp.results.records import Published

_NO_MODEL = "no model"
_MEAN = "mean"
_SPEED = "words/s"
_CAUTION = "†"
_PUBLISHED_ROWS = {"published baseline": 0, "published, for reference": -1}
"""The labels of the rows of published scores, with the index that each takes from a task's list of them."""


@dataclass
class Standing:
    """One row of the leaderboard, other than a row of published scores. The lists have an entry for each task."""

    name: str
    systems: list[System | None]
    """The system that was selected without a look at test, or None where the task was not scored."""
    scores: list[Number | None]
    is_baseline: bool
    mean: float | None = None
    """The mean of the scores out of 100, if every task was scored and every metric is a share or a correlation."""
    speed: float | None = None
    """The words that the encoder encoded in a second."""


def standings(study: Study) -> list[Standing]:
    """Return the models, then a sweep's untrained networks and word vectors, and then the baselines without a model.

    The list is empty for fewer than two tasks.
    """
    sections = study.sections
    if len({section.task for section in sections}) < 2:
        return []
    subjects = distinct(system.recipe.subject for section in sections for system in section.systems)
    with_a_model = [subject for subject in subjects if subject.model and subject.baseline != "no context"]
    with_a_model.sort(key=lambda subject: bool(subject.baseline))
    rows = [_model_standing(study, subject) for subject in with_a_model]
    baselines = [_baseline_without_a_model(section) for section in sections]
    if rows and any(baselines):
        rows.append(Standing(_NO_MODEL, baselines, _scores(baselines, sections), is_baseline=True))
    for index, section in enumerate(sections):
        _test_against_the_best(rows, index, section)
    return rows


def leaderboard(study: Study) -> Table:
    """Return the table of models by tasks, with published scores below. It has no rows for fewer than two tasks."""
    sections = study.sections
    measured = standings(study)
    titles = [column_title(section) for section in sections]
    table = Table("leaderboard", "Leaderboard, with 95% intervals", ["model", "seeds", *titles, _MEAN, _SPEED], [])
    if not measured:
        return table

    has_seeds = any(len(system.trials) > 1 for standing in measured for system in standing.systems if system)
    rows = [_row(standing, shows_seeds=has_seeds) for standing in measured]
    table = replace(table, rows=rows).with_best([_MEAN, _SPEED])
    for section, title in zip(sections, titles, strict=True):
        table = table.with_best([title], higher_is_better=section.info.higher_is_better)

    notes = _notes(study, measured, has_seeds=has_seeds)
    rows = list(table.rows)
    for label, index in _PUBLISHED_ROWS.items():
        entries = [_published(section, index) for section in sections]
        if any(entries):
            rows.append([label, None, *_published_scores(entries, sections), None, None])
            notes.append(f"{label.capitalize()}: {_published_sources(entries, sections)}.")
    bold_note = "Bold is the best in its column, leaving the published scores aside."
    table = replace(table, rows=rows, note="\n".join(notes), bold_note=bold_note).compact()
    return replace(table, brief=_without_intervals(table))


def column_title(section: Section) -> str:
    """Return a task's short title, which says so where the score is from dev."""
    title = section.info.title + section.name.removeprefix(section.task)
    return f"{title} (dev)" if section.reported_split == "dev" else title


def _model_standing(study: Study, subject: Recipe) -> Standing:
    """Return the row of one model, or of one baseline that uses a model, without the significance marks."""
    sections = study.sections
    systems: list[System | None] = []
    for section in sections:
        selected = [system for system in section.selected_of_each_subject if system.recipe.subject == subject]
        systems.append(selected[0] if selected else None)
    name = study.printed(str(subject.model))
    if subject.baseline:
        name = f"{study.printed(subject.baseline)} ({name})"
    standing = Standing(name, systems, _scores(systems, sections), is_baseline=bool(subject.baseline))

    means = []
    speeds = []
    for section, system in zip(sections, systems, strict=True):
        if system and system.seed_scores(section.reported_split):
            means.append(system.mean(section.reported_split))
            speeds += [trial.run.info.words_per_second for trial in system.trials.values()]
    has_every_task = len(means) == len(sections)
    share_one_scale = all(mean <= 1 for mean in means) and all(section.info.higher_is_better for section in sections)
    if has_every_task and share_one_scale:
        standing.mean = 100 * fmean(means)
    if any(speeds) and not subject.baseline:
        standing.speed = fmean(speed for speed in speeds if speed)
    return standing


def _baseline_without_a_model(section: Section) -> System | None:
    baselines = [system for system in section.systems if not system.recipe.model]
    return best_on_dev(baselines) if baselines else None


def _scores(systems: list[System | None], sections: list[Section]) -> list[Number | None]:
    return [
        system_score(system, section.reported_split) if system else None
        for system, section in zip(systems, sections, strict=True)
    ]


def _test_against_the_best(rows: list[Standing], index: int, section: Section) -> None:
    """Give each score in one task's column its corrected p-value against the best there."""
    values = {}
    for row in rows:
        score = row.scores[index]
        if score:
            values[row.systems[index]] = score.value if section.info.higher_is_better else -score.value
    if len(values) < 2:
        return
    best = max(values, key=lambda system: values[system])
    corrected_p_values = corrected_p_of_all_pairs(section)
    for row in rows:
        score = row.scores[index]
        system = row.systems[index]
        if score and system and best:
            corrected_p = corrected_p_values.get(frozenset([system, best]))
            is_worse = corrected_p is not None and corrected_p < LEVEL
            row.scores[index] = score._replace(corrected_p=corrected_p, is_worse=is_worse)


def _row(standing: Standing, *, shows_seeds: bool) -> list[Cell]:
    """Return a standing's cells: the name, the number of seeds, each task's score, the mean and the speed."""
    name = f"{standing.name} {_CAUTION}" if _caveats(standing) else standing.name
    seed_counts = [len(system.trials) for system in standing.systems if system and system.recipe.model]
    seeds: Cell
    if not (shows_seeds and seed_counts):
        seeds = None
    elif len(set(seed_counts)) == 1:
        seeds = integer(seed_counts[0])
    else:  # Some seeds were not scored on every task.
        seeds = "/".join(map(str, seed_counts))
    mean = None if standing.mean is None else Number(standing.mean)
    # A speed is not measured to more than three digits.
    speed = None if standing.speed is None else Number(float(f"{standing.speed:.3g}"), ",.0f")
    return [name, seeds, *standing.scores, mean, speed]


def _caveats(standing: Standing) -> dict[str, list[str]]:
    """Return why a model's scores cannot be taken at face value, by the titles of the tasks."""
    with_a_model = [system for system in standing.systems if system and system.recipe.model]
    return {system.info.title: system.caveats for system in with_a_model if system.caveats}


def _notes(study: Study, measured: list[Standing], *, has_seeds: bool) -> list[str]:
    """Return the footnotes on the measured rows. A mark is explained only if the table has it."""
    sections = study.sections
    metrics = {section: section.info.metric for section in sections}
    notes = [f"The metrics are {_by_task(metrics)}."]
    if any(standing.mean is not None for standing in measured):
        notes[0] += " The mean counts a correlation out of 100, like the rest, and is not tested."
    if has_seeds:
        notes.append(SEEDS_NOTE)
    if any(_has_several_methods(standing) for standing in measured):
        notes.append("A row's state and similarity can differ between tasks. Each task's own table names them.")
    notes += _significance_notes(measured)
    if any(section.hidden for section in sections):
        notes.append("Not every system that was scored is shown.")
    for standing in measured:
        caveats = _caveats(standing)
        if caveats and not standing.is_baseline:
            first_task, *other_tasks = caveats
            further = f" The tables of {_list_titles(other_tasks)} have further cautions." if other_tasks else ""
            notes.append(f"{_CAUTION} {standing.name}: {' '.join(caveats[first_task])}{further}")

    baselines = {}
    for section in sections:
        baseline = _baseline_without_a_model(section)
        if baseline:
            baselines[section] = section.subject(baseline)
    if baselines:
        notes.append(f"{_NO_MODEL.capitalize()}: {_by_task(baselines)}.")
    return notes


def _has_several_methods(standing: Standing) -> bool:
    """Return whether a model's row has different states or similarities on different tasks."""
    recipes = [system.recipe for system in standing.systems if system and system.recipe.model]
    return len({(recipe.state, recipe.similarity) for recipe in recipes}) > 1


def _significance_notes(measured: list[Standing]) -> list[str]:
    """Explain the mark of a significantly worse score, or say that the tests found no such score."""
    numbers = [number for standing in measured for number in standing.scores]
    tested = [number for number in numbers if number and number.corrected_p is not None]
    if not tested:
        return []
    subject = WORSE if any(number.is_worse for number in tested) else "No tested score"
    return [
        f"{subject} is significantly worse than the best measured score in its column: p < {LEVEL} in a paired test "
        "over the items, after Holm's correction for all pairs of that task's models and baselines, shown or not. "
        "The test does not cover the choice of seeds."
    ]


def _published(section: Section, index: int) -> Published | None:
    has_comparable_scores = section.info.published and section.reported_split == "test"
    return section.info.published[index] if has_comparable_scores else None


def _published_scores(entries: list[Published | None], sections: list[Section]) -> list[Cell]:
    return [
        metric_number(section.info, entry.figure) if entry else None
        for entry, section in zip(entries, sections, strict=True)
    ]


def _published_sources(entries: list[Published | None], sections: list[Section]) -> str:
    pairs = zip(entries, sections, strict=True)
    sources = {section: f"{entry.system} ({entry.details})" for entry, section in pairs if entry}
    return _by_task(sources)


def _by_task(names: dict[Section, str]) -> str:
    """List each name with its tasks, as in `accuracy for WiC; spearman for Usim, SCWS`."""
    titles: dict[str, list[str]] = {}
    for section, name in names.items():
        titles.setdefault(name, []).append(section.info.title)
    return "; ".join(f"{name} for {_list_titles(titles[name])}" for name in titles)


def _list_titles(titles: list[str]) -> str:
    """Join tasks' titles with commas. A title that contains a comma or a semicolon is put in quotation marks."""
    return ", ".join(f"“{title}”" if "," in title or ";" in title else title for title in titles)


def _without_intervals(table: Table) -> Table:
    rows: list[list[Cell]] = []
    for row in table.rows:
        rows.append([cell._replace(interval=None) if isinstance(cell, Number) else cell for cell in row])
    return replace(table, title="Leaderboard", rows=rows)
