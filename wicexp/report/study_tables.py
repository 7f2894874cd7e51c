"""The tables of a study."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from wicexp.errors import WicexpError
from wicexp.report.study import Section, Study, System
from wicexp.report.table import Cell, Number, Table
from wicexp.stats import holm, paired_test, wilson_interval
from wicexp.tasks.pairs import slices

Comparison = tuple[System, System]

_LEVEL = 0.05
_FEW_ROWS = 16
_MODEL_COLUMNS = {
    "train/tokens": ("tokens read", ",.0f"),
    "train/seconds": ("seconds", ",.0f"),
    "valid/pseudo_perplexity": ("valid pseudo-perplexity", ",.1f"),
    "valid/perplexity": ("valid perplexity", ",.1f"),
    "test/pseudo_perplexity": ("test pseudo-perplexity", ",.1f"),
    "test/perplexity": ("test perplexity", ",.1f"),
}


def percent(share: float, n: int) -> Number:
    low, high = wilson_interval(share, n)
    return Number(100 * share, ".1f", (100 * low, 100 * high))


def summary_tables(study: Study) -> list[Table]:
    """What a terminal shows: one table for each set of items that was scored."""
    # Every C is shown only where a row for each leaves the table short.
    tables = [accuracy_table(section, every_C=len(section.systems) <= _FEW_ROWS) for section in study.sections]
    has_perplexities = any("test/tokens" in record.metrics for run in study.runs for record in run.records)
    return tables + [models_table(study)] * (has_perplexities or not tables)


def models_table(study: Study) -> Table:
    """A row for each model, and one more for each further corpus that it was scored on."""
    rows: list[list[Cell]] = []
    for label, origins in study.models.items():
        for origin in origins:
            runs = [run for run in study.runs if run.origin.id == origin.id]
            tested = [(run.task_path, r.metrics) for run in runs for r in run.records if "test/tokens" in r.metrics]
            for corpus, own in tested or [(None, {})]:
                metrics = origin.metrics | own
                row: list[Cell] = [label, None if origin.seed is None else Number(origin.seed, "d")]
                row += [Number(metrics[k], style) if k in metrics else None for k, (_, style) in _MODEL_COLUMNS.items()]
                rows += [[*row, corpus]] * ([*row, corpus] not in rows)
    columns = ["model", "seed", *(name for name, _ in _MODEL_COLUMNS.values()), "test corpus"]
    names = ", ".join(dict.fromkeys(origin.name for origins in study.models.values() for origin in origins))
    note = "Perplexities compare only within a column, and only on one corpus and vocabulary."
    return Table("models", f"Models: {names}", columns, rows, note * (len(study.models) > 1)).compact()


def accuracy_table(section: Section, every_C: bool = False) -> Table:
    systems = section.systems if every_C else section.main
    has_seeds, has_subjects = any(len(own.trials) > 1 for own in systems), len(set(map(section.subject, systems))) > 1
    rows = []
    for system in systems:
        _, _, state, similarity, _ = system.recipe
        row: list[Cell] = [Number(system.number, "d"), "*" if system is section.winner else None]
        row += [section.subject(system) if has_subjects else None, state, similarity]
        row += ["/".join(f"{C:g}" for C in system.chosen_C) or None]
        row += [Number(len(system.trials), "d") if has_seeds and system.recipe.model else None]
        for split, n in section.sizes.items():
            spread = system.spread(split)
            row += [percent(system.accuracy(split), n), None if spread is None else Number(100 * spread)]
        paper = section.paper(system)
        rows.append([*row, *(map(Number, paper) if paper else [None, None])])
    columns = ["#", "won", "model", "state", "similarity", "C", "seeds"]
    columns += [*(name for split in section.sizes for name in (split, f"{split} sd")), "paper dev", "paper test"]
    sizes = ", ".join(f"{split} n={n:,}" for split, n in section.sizes.items())
    notes = ["* won on dev."]
    notes += ["C, and a control's form, are the best on dev."] * (len(systems) < len(section.systems))
    notes += ["Means over seeds; sd is their spread."] * has_seeds
    notes += ["Paper: Ansell et al. 2019."] * any(row[-1] for row in rows)
    name = f"{section.name}-{'all' if every_C else 'accuracy'}"
    title = f"{section.title}: accuracy in %, with 95% intervals ({sizes})"
    return Table(name, title, columns, rows, " ".join(notes)).compact()


def C_table(section: Section) -> Table:
    curves = [(m, state, own) for m, states in section.over_C("dev").items() for state, own in states.items()]
    values = sorted({C for *_, points in curves for C in points})
    rows: list[list[Cell]] = [
        [
            model if len(section.models) > 1 else None,
            state,
            *(Number(100 * fmean(points[C])) if C in points else None for C in values),
        ]
        for model, state, points in curves
    ]
    columns = ["model", "state", *(f"C={C:g}" for C in values)]
    return Table(f"{section.name}-C", "Dev accuracy over C", columns, rows).compact()


def seeds_table(section: Section) -> Table:
    rows: list[list[Cell]] = []
    for system in (system for system in section.main if len(system.trials) > 1):
        for run, position in system.trials.values():
            record = run.scored[position]
            seeds = (
                Number(seed, "d") if seed is not None else None for seed in (run.origin.seed, record.params.get("seed"))
            )
            row: list[Cell] = [Number(system.number, "d"), section.describe(system), *seeds]
            rows.append(row + [percent(record.metrics[f"{name}/accuracy"], n) for name, n in section.sizes.items()])
    columns = ["#", "system", "model's seed", "task's seed", *section.sizes]
    return Table(f"{section.name}-seeds", "Every seed", columns, rows).compact()


def chosen_comparisons(study: Study, numbers: Sequence[Sequence[int]]) -> list[Comparison]:
    known = {system.number: (section, system) for section in study.sections for system in section.systems}
    comparisons = []
    for first, second in dict.fromkeys(map(tuple, numbers)):
        for number in (first, second):
            if number not in known:
                raise WicexpError(f"There is no system {number}: these runs have {len(known)}. See the column #.")
            if known[number][1].right("dev") is None:
                raise WicexpError(f"System {number} has no saved predictions. Score it again, in a new run_dir.")
        if known[first][0] is not known[second][0]:
            raise WicexpError(f"Systems {first} and {second} were scored on different items, and cannot be paired.")
        comparisons.append((known[first][1], known[second][1]))
    return comparisons


def comparisons_table(section: Section, chosen: Sequence[Comparison] = ()) -> Table:
    """The chosen comparisons, or else the winner against every other main system."""
    wanted = chosen or [(section.winner, other) for other in section.main if other is not section.winner]
    split, tests = section.last_split, []
    for first, second in (pair for pair in wanted if pair[0] in section.systems):
        one, other = first.right(split), second.right(split)
        if one is not None and other is not None:
            tests.append((first, second, *paired_test(one, other)))
    rows: list[list[Cell]] = []
    for (first, second, gain, low, high, p), adjusted in zip(tests, holm([test[-1] for test in tests]), strict=True):
        verdict = "within noise" if adjusted >= _LEVEL else "A is better" if gain > 0 else "B is better"
        names: list[Cell] = [f"{system.number}. {section.describe(system)}" for system in (first, second)]
        difference = Number(100 * gain, "+.1f", (100 * low, 100 * high))
        rows.append([*names, difference, Number(p, ".2g"), Number(adjusted, ".2g"), verdict])
    note = (
        f"Exact paired test. The verdict takes p below {_LEVEL}, corrected by Holm's method over this table; "
        "the intervals are not corrected. It covers the choice of items, and not that of seeds."
    )
    if split == "dev":
        note += " Dev also chose the systems, which flatters the winner."
    columns = ["A", "B", "A less B", "p", "corrected p", "verdict"]
    return Table(f"{section.name}-comparisons", f"Which gaps are real, on {split}", columns, rows, note)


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
        for (way, part), own in sorted(found.items(), key=lambda item: ways.index(item[0][0])):
            cells = [cell for split in section.sizes for cell in own.get(split, [None, None])]
            rows.append([section.describe(system), way, part, *cells])
    columns = ["system", "by", "part", *(name for split in section.sizes for name in (f"{split} n", split))]
    return Table(f"{section.name}-slices", "Accuracy by slice, for each model's best system on dev", columns, rows)
