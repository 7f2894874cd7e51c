"""The tables of a study. Each follows its task's main metric."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from wicexp.errors import WicexpError
from wicexp.report.study import Section, Study
from wicexp.report.systems import System
from wicexp.report.table import Cell, Number, Table
from wicexp.results.records import TaskInfo
from wicexp.results.stats import holm, paired_bootstrap, paired_test, wilson_interval
from wicexp.tasks.pairs import slices

Comparison = tuple[System, System]

_LEVEL = 0.05
_FEW_ROWS = 16
_BY_FOLDS = "train, by folds"
_MODEL_COLUMNS = {
    "train/tokens": ("tokens read", ",.0f"),
    "train/seconds": ("seconds", ",.0f"),
    "valid/pseudo_perplexity": ("valid pseudo-perplexity", ",.1f"),
    "valid/perplexity": ("valid perplexity", ",.1f"),
    "test/pseudo_perplexity": ("test pseudo-perplexity", ",.1f"),
    "test/perplexity": ("test perplexity", ",.1f"),
}


class Gap(NamedTuple):
    size: float
    low: float
    high: float
    p: float


def percent(share: float, n: int) -> Number:
    low, high = wilson_interval(share, n)
    return Number(100 * share, ".1f", (100 * low, 100 * high))


def metric_name(info: TaskInfo) -> str:
    return info.metric.replace("_", "-") + (" in %" if info.in_percent else "")


def number(info: TaskInfo, value: float, interval: tuple[float, float] | None = None, sign: str = "") -> Number:
    """A value of the task's main metric, as tables show it."""
    scale = 100 if info.in_percent else 1
    style = sign + (".1f" if info.in_percent or abs(value) >= 10 else ".3f")
    return Number(scale * value, style, interval and (scale * interval[0], scale * interval[1]))


def figure(system: System, split: str) -> Number | None:
    return number(system.info, system.mean(split), system.interval(split)) if system.figures(split) else None


def summary_tables(study: Study) -> list[Table]:
    """What a terminal shows: one table for each set of items that was scored."""
    # Every C is shown only where a row for each leaves the table short.
    tables = [results_table(section, every_C=len(section.systems) <= _FEW_ROWS) for section in study.sections]
    tables = [
        t
        for table, section in zip(tables, study.sections, strict=True)
        for t in (table, parts_table(section))
        if t.rows
    ]
    has_perplexities = any("test/tokens" in r.metrics for run in study.runs for r in run.records if not r.is_scored)
    return [*tables, models_table(study)] if has_perplexities or not tables else tables


def models_table(study: Study) -> Table:
    """A row for each model, and one more for each further corpus that it was scored on."""
    rows: list[list[Cell]] = []
    for label, origins in study.models.items():
        for provenance in origins:
            runs = [run for run in study.runs if run.provenance.id == provenance.id]
            records = [(run.task_path, record) for run in runs for record in run.records if not record.is_scored]
            tested = [(corpus, record.metrics) for corpus, record in records if "test/tokens" in record.metrics]
            for corpus, test_metrics in tested or [(None, {})]:
                metrics = provenance.metrics | test_metrics
                row: list[Cell] = [label, None if provenance.seed is None else Number(provenance.seed, "d")]
                row += [Number(metrics[k], style) if k in metrics else None for k, (_, style) in _MODEL_COLUMNS.items()]
                if [*row, corpus] not in rows:
                    rows.append([*row, corpus])
    columns = ["model", "seed", *(name for name, _ in _MODEL_COLUMNS.values()), "test corpus"]
    names = ", ".join(dict.fromkeys(provenance.name for origins in study.models.values() for provenance in origins))
    note = "Perplexities compare only within a column, and only on one corpus and vocabulary."
    return Table("models", f"Models: {names}", columns, rows, note if len(study.models) > 1 else "").compact()


def results_table(section: Section, *, every_C: bool = False) -> Table:
    """Each system's main metric on each split. A run, a sweep and a report all show this one."""
    systems, info = section.systems if every_C else section.main, section.info
    has_seeds = any(len(system.trials) > 1 for system in systems)
    has_subjects = len(set(map(section.subject, systems))) > 1 or not any(any(s.recipe[2:]) for s in systems)
    rows = []
    for system in systems:
        _, _, state, similarity, _ = system.recipe
        row: list[Cell] = [Number(system.number, "d"), "*" if section.has_dev and system is section.winner else None]
        row += [section.subject(system) if has_subjects else None, state, similarity]
        row += ["/".join(f"{C:g}" for C in system.chosen_C) or None]
        row += [Number(len(system.trials), "d") if has_seeds and system.recipe.model else None, figure(system, "cv")]
        for split in section.sizes:
            spread = system.spread(split)
            row += [figure(system, split), None if spread is None else number(info, spread)]
        paper = section.paper(system)
        rows.append([*row, *(map(Number, paper) if paper else [None, None])])
    columns = ["#", "won", "model", "state", "similarity", "C", "seeds", _BY_FOLDS]
    columns += [*(name for split in section.sizes for name in (split, f"{split} sd")), "paper dev", "paper test"]
    by_folds = [n for system in systems for n in system.values("cv/n")]
    sizes = section.sizes | ({_BY_FOLDS: int(by_folds[0])} if by_folds else {})
    has_intervals = any(system.interval(section.last_split) for system in systems)
    title = f"{section.title}: {metric_name(info)}" + (", with 95% intervals" if has_intervals else "")
    note = _results_note(section, len(systems), has_seeds=has_seeds, has_paper=any(row[-1] for row in rows))
    table = Table(f"{section.name}-{'all' if every_C else info.metric}", title, columns, rows, note, sizes)
    # In bold, the highest figure of a nested cross-validation's candidates would pass for the result.
    return table.with_best([] if section.winner.is_nested else sizes, higher_is_better=info.higher_is_better).compact()


def _results_note(section: Section, shown: int, *, has_seeds: bool, has_paper: bool) -> str:
    notes = [_selection_note(section)]
    notes += filter(None, [tie_note(section)])
    if not section.info.higher_is_better:
        notes.append("Lower is better.")
    if shown < len(section.systems):
        notes.append("C, and a control's form, are the best on dev.")
    if has_seeds:
        notes.append("Figures are means over seeds, and sd is their standard deviation.")
    if any(system.is_selected_per_seed for system in section.systems):
        notes.append("A row with several states or similarities pools the seeds, each with the one that it selected.")
    if has_paper:
        notes.append("Paper: Ansell et al. 2019, trained on all of Wikipedia.")
    lines = [" ".join(notes), *_left_out_notes(section), *(f"Caution: {caveat}" for caveat in section.caveats())]
    for entry in section.info.published:
        lines.append(
            f"Published, for reference: {entry.system} {number(section.info, entry.figure)} ({entry.details})."
        )
    return "\n".join(lines)


def _selection_note(section: Section) -> str:
    if not section.has_dev:
        return "There is no dev split, so nothing was chosen."
    if not section.winner.is_nested:
        return "* won on dev."
    params = section.winner.first.record.params
    method = " + ".join(str(params[key]) for key in ("state", "similarity") if params.get(key))
    return (
        "* is the figure to quote: by nested cross-validation, each fold was scored by the row that did best without "
        f"it. The highest of the other rows overstates what new pairs will get. Selected on all the pairs: {method}."
    )


def _left_out_notes(section: Section) -> list[str]:
    infos = (trial.run.info for system in section.systems for trial in system.trials.values())
    counts = dict.fromkeys(f"{what}: {count:,}" for info in infos for what, count in info.left_out.items())
    return [f"Left out are {'; '.join(counts)}."] if counts else []


def tie_note(section: Section) -> str:
    if not (tied := section.tied):
        return ""
    return (
        f"That is a tie with {', '.join(f'#{system.number}' for system in tied)}. A tie goes to a run's own choice, "
        "and then to the first in the alphabet by state, similarity and model."
    )


def control_notes(section: Section) -> list[str]:
    """A sentence for each control that the winner is not shown to beat."""
    winner, split, sign = section.winner, section.last_split, 1 if section.info.higher_is_better else -1
    tests = _corrected_tests(section, [(winner, other) for other in section.main if other is not winner])
    is_beaten = {other: adjusted < _LEVEL and sign * gap.size > 0 for _, other, gap, adjusted in tests}
    notes = []
    for control in (system for system in section.main if system.recipe.control and system is not winner):
        leads = {s: sign * (control.mean(s) - winner.mean(s)) for s in section.sizes if control.figures(s)}
        claims = [f"{'beats' if lead > 1e-12 else 'ties'} it on {s}" for s, lead in leads.items() if lead > -1e-12]
        if leads.get(split, 0) < -1e-12 and not is_beaten.get(control, True):
            claims.append(f"is within noise of it on {split}")
        if claims:
            notes.append(f"The control “{section.subject(control)}” {' and '.join(claims)}.")
    return notes


def C_table(section: Section) -> Table:
    curves = [(m, state, curve) for m, states in section.over_C("dev").items() for state, curve in states.items()]
    values = sorted({C for *_, curve in curves for C in curve})
    rows: list[list[Cell]] = [
        [
            model if len(section.models) > 1 else None,
            state,
            *(number(section.info, fmean(curve[C])) if C in curve else None for C in values),
        ]
        for model, state, curve in curves
    ]
    columns, title = ["model", "state", *(f"C={C:g}" for C in values)], f"Dev {section.info.metric} over C"
    return Table(f"{section.name}-C", f"{title}: {section.title}", columns, rows).compact()


def parts_table(section: Section) -> Table:
    """Each model's chosen system and each control, on the task's subsets and by its further metrics."""
    systems = [*section.best_of_each_model, *(system for system in section.main if not system.recipe.model)]
    found = [_parts(system) for system in systems]
    columns = list(dict.fromkeys(name for parts in found for name in parts))
    rows: list[list[Cell]] = [
        [section.describe(system), *map(parts.get, columns)]
        for system, parts in zip(systems, found, strict=True)
        if parts
    ]
    title = f"{section.title}: {metric_name(section.info)} in detail"
    if len(columns) > 2 * len(rows):  # Many languages read better down the page.
        names, rows = (
            [str(row[0]) for row in rows],
            [[name, *(row[at] for row in rows)] for at, name in enumerate(columns, 1)],
        )
        return Table(f"{section.name}-parts", title, ["part", *names], rows)
    return Table(f"{section.name}-parts", title, ["system", *columns], rows)


def _parts(system: System) -> dict[str, Number]:
    """Means over the seeds."""
    info, seeds = system.info, dict[str, list[list[float]]]()
    for trial in system.trials.values():
        own = {key: value for key, value in trial.record.params.items() if key != "language"}.items()
        for record in (r for r in trial.run.records if r is trial.record or (r.is_subset and own <= r.params.items())):
            for name in (name for name in record.metrics if f"{name}_low" in record.metrics):
                split, _, metric = name.partition("/")
                if split in ("dev", "test") and (record.is_subset or metric != info.metric):
                    label = f"{record.params['subset']}, {split}" if record.is_subset else metric.replace("_", " ")
                    seeds.setdefault(label, []).append([record.metrics[name + end] for end in ("", "_low", "_high")])
    means = {label: np.mean(values, 0).tolist() for label, values in seeds.items()}
    return {label: number(info, value, (low, high)) for label, (value, low, high) in means.items()}


def seeds_table(section: Section) -> Table:
    rows: list[list[Cell]] = []
    for system in (system for system in section.main if len(system.trials) > 1):
        for key, trial in system.trials.items():
            seeds = [trial.run.provenance.seed, trial.record.params.get("seed")]
            own_state = f" ({trial.record.params.get('state')})" if system.is_selected_per_seed else ""
            row: list[Cell] = [Number(system.number, "d"), section.describe(system) + own_state]
            row += [None if seed is None else Number(seed, "d") for seed in seeds]
            rows.append(row + [figure(System(system.recipe, {key: trial}), split) for split in section.sizes])
    columns = ["#", "system", "model's seed", "task's seed", *section.sizes]
    title = f"Every seed: {section.title}, {metric_name(section.info)}"
    return Table(f"{section.name}-seeds", title, columns, rows).compact()


def chosen_comparisons(study: Study, numbers: Sequence[Sequence[int]]) -> list[Comparison]:
    known = {system.number: (section, system) for section in study.sections for system in section.systems}
    comparisons = []
    for first, second in dict.fromkeys(map(tuple, numbers)):
        for at in (first, second):
            if at not in known:
                raise WicexpError(f"There is no system {at}: these runs have {len(known)}. See the column #.")
            section, system = known[at]
            if gap_between(system, system, section.last_split) is None:
                raise WicexpError(f"System {at} has no saved predictions on {section.last_split}, so it has no test.")
        if known[first][0] is not known[second][0]:
            raise WicexpError(f"Systems {first} and {second} were scored on different items, and cannot be paired.")
        comparisons.append((known[first][1], known[second][1]))
    return comparisons


def gap_between(first: System, second: System, split: str) -> Gap | None:
    """By the exact test where the answer is yes or no, and else by the bootstrap."""
    if (one := first.right(split)) is not None and (other := second.right(split)) is not None:
        return Gap(*paired_test(one, other))
    if (some := first.resampled(split)) is not None and (others := second.resampled(split)) is not None:
        return Gap(first.mean(split) - second.mean(split), *paired_bootstrap(some, others))
    return None


def _corrected_tests(section: Section, wanted: Sequence[Comparison]) -> list[tuple[System, System, Gap, float]]:
    tests = [(a, b, gap) for a, b in wanted if a in section.systems and (gap := gap_between(a, b, section.last_split))]
    return [(*test, p) for test, p in zip(tests, holm([gap.p for *_, gap in tests]), strict=True)]


def comparisons_table(section: Section, chosen: Sequence[Comparison] = ()) -> Table:
    """The chosen comparisons, or else the winner against every other main system."""
    wanted = chosen or [(section.winner, other) for other in section.main if other is not section.winner]
    split, info = section.last_split, section.info
    rows: list[list[Cell]] = []
    for first, second, gap, adjusted in _corrected_tests(section, wanted):
        better = "A is better" if (gap.size > 0) == info.higher_is_better else "B is better"
        names: list[Cell] = [f"{system.number}. {section.describe(system)}" for system in (first, second)]
        difference = number(info, gap.size, (gap.low, gap.high), "+")
        verdict = "within noise" if adjusted >= _LEVEL else better
        rows.append([*names, difference, Number(gap.p, ".2g"), Number(adjusted, ".2g"), verdict])
    note = (
        f"{'Paired bootstrap' if section.winner.right(split) is None else 'Exact paired test'}. "
        f"The verdict takes p below {_LEVEL}, corrected by Holm's method over this table; "
        "the intervals are not corrected. It covers the choice of items, and not that of seeds."
    )
    if split == "dev" and not section.winner.is_nested:
        note += " Dev also chose the systems, which flatters the winner."
    columns = ["A", "B", "A less B", "p", "corrected p", "verdict"]
    title = f"Which gaps are real, on {split}: {section.title}"
    return Table(f"{section.name}-comparisons", title, columns, rows, note)


def slice_accuracies(system: System, split: str) -> Iterator[tuple[str, str, int, float]]:
    """Each way and part, with its size and its mean accuracy over seeds."""
    answers, right = system.first.answers(split), system.right(split)
    if answers is None or right is None:
        return
    for way, parts in answers.slices.items():
        names = [name for name in slices.ORDER if name in parts] + sorted(set(parts) - set(slices.ORDER))
        for name in names:
            yield way, name, parts.count(name), float(right[:, np.array(parts) == name].mean())


def slices_table(section: Section) -> Table:
    rows: list[list[Cell]] = []
    for system in section.best_of_each_model:
        found: dict[tuple[str, str], dict[str, list[Cell]]] = {}
        for split in section.sizes:
            for way, part, n, share in slice_accuracies(system, split):
                found.setdefault((way, part), {})[split] = [Number(n, ",d"), percent(share, n)]
        ways = list(dict.fromkeys(way for way, _ in found))
        for (way, part), by_split in sorted(found.items(), key=lambda item: ways.index(item[0][0])):
            cells = [cell for split in section.sizes for cell in by_split.get(split, [None, None])]
            rows.append([section.describe(system), way, part, *cells])
    columns = ["system", "by", "part", *(name for split in section.sizes for name in (f"{split} n", split))]
    title = f"{section.title}: accuracy in % by slice, for each model's best system on dev"
    return Table(f"{section.name}-slices", title, columns, rows)
