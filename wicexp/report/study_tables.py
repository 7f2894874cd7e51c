"""The tables of each task in a study. They follow the task's main metric."""

from collections.abc import Sequence
from statistics import fmean

from wicexp.errors import WicexpError
from wicexp.report import notes
from wicexp.report.ablations import published_ablation, published_score
from wicexp.report.distinct import distinct
from wicexp.report.models_table import has_labels_to_explain, models_table
from wicexp.report.number_formats import integer, metric_name, metric_number, system_score
from wicexp.report.section import Section
from wicexp.report.significance import (
    LEVEL,
    Comparison,
    CorrectedTest,
    corrected_tests,
    paired_difference,
    selected_against_the_rest,
)
from wicexp.report.study import Study
from wicexp.report.subsets import subsets_table
from wicexp.report.systems import System
from wicexp.report.table import ROW_NUMBER, SELECTED, Cell, Number, NumberedName, Table

_FEW_ROWS = 16
"""A terminal shows a row for every C only where that gives no more rows than this."""
_BY_FOLDS = "train, by folds"
_RECIPE_COLUMNS = [ROW_NUMBER, SELECTED, "model", "state", "similarity", "C"]


def summary_tables(study: Study) -> list[Table]:
    """Return what a terminal shows of a study: each task's tables, and the table of models if it is needed."""
    tables = []
    for section in study.sections:
        tables.append(results_table(section, every_C=len(section.systems) <= _FEW_ROWS))
        subsets = subsets_table(section)
        if subsets.rows:
            tables.append(subsets)
    model_records = [record for run in study.runs for record in run.records if not record.is_scored]
    has_perplexities = any("test/tokens" in record.metrics for record in model_records)
    if has_perplexities or has_labels_to_explain(study) or not tables:
        tables.append(models_table(study))
    return tables


def results_table(section: Section, *, every_C: bool = False) -> Table:
    """Return each system's main metric on each split. A run, a sweep and a report all show this table."""
    info = section.info
    systems = section.systems if every_C else section.main
    has_seeds = any(len(system.trials) > 1 for system in systems)
    has_several_subjects = len({section.subject(system) for system in systems}) > 1
    has_methods = any(system.recipe != system.recipe.subject for system in systems)
    shows_subjects = has_several_subjects or not has_methods or bool(section.hidden)

    rows = []
    for system in systems:
        row: list[Cell] = [
            integer(system.number),
            "*" if section.has_dev and system is section.selected else None,
            section.subject(system) if shows_subjects else None,
            section.printed_method(system.recipe.state),
            section.printed_method(system.recipe.similarity),
            "/".join(f"{C:g}" for C in system.C_values) or None,
            integer(len(system.trials)) if has_seeds and system.recipe.model else None,
            system_score(system, "cv"),
        ]
        row += [system_score(system, split) for split in section.sizes]
        for split in section.sizes:
            published = published_score(section, system, split)
            row.append(None if published is None else metric_number(info, published))
        rows.append(row)
    paper_columns = [f"paper {split}" for split in section.sizes]

    sizes = dict(section.sizes)
    cross_validated_sizes = [size for system in systems for size in system.values("cv/n")]
    if cross_validated_sizes:
        sizes[_BY_FOLDS] = int(cross_validated_sizes[0])
    title = f"{section.title}: {metric_name(info)}"
    if any(system.interval(section.reported_split) for system in systems):
        title += ", with 95% intervals"
    table = Table(
        name=f"{section.name}-{'all' if every_C else info.metric}",
        title=title,
        columns=[*_RECIPE_COLUMNS, "seeds", _BY_FOLDS, *section.sizes, *paper_columns],
        rows=rows,
        note=_results_note(section, systems),
        sizes=sizes,
        naming_columns=_RECIPE_COLUMNS,
        bold_note="Bold is the best of our scores in its column.",
    )
    # In bold, the highest score of a nested cross-validation's candidates would be mistaken for the result.
    if not section.selected.is_nested:
        table = table.with_best(sizes, higher_is_better=info.higher_is_better)
    return table.compact()


def _results_note(section: Section, systems: Sequence[System]) -> str:
    """Return the text under a task's results table."""
    sentences = notes.selection_notes(section) + notes.tie_notes(section) + notes.hidden_notes(section)
    if not section.info.higher_is_better:
        sentences.append("Lower is better.")
    if len(systems) < len(section.systems):
        sentences.append("C, and a baseline's form, are the best on dev.")
    if any(len(system.trials) > 1 for system in systems):
        sentences.append(notes.SEEDS_NOTE)
    if any(system.is_selected_per_seed for system in systems):
        sentences.append(
            "A row with several states or similarities pools the seeds, each with the one that it selected."
        )
    ablation = published_ablation(section)
    if ablation and any(published_score(section, system, section.reported_split) for system in systems):
        sentences.append(f"Paper: {ablation.source}, {ablation.details}.")
    cautions = [f"Caution: {caveat}" for caveat in section.caveats()]
    return "\n".join([" ".join(sentences), *notes.left_out_notes(section), *cautions, *notes.published_notes(section)])


def C_table(section: Section) -> Table:
    """Return the mean score on dev at each C, for each model and state that has several."""
    curves = section.curves_over_C("dev")
    C_values = sorted({C for curve in curves.values() for C in curve})
    rows = []
    for (model, state), curve in curves.items():
        row: list[Cell] = [section.printed(model) if len(section.models) > 1 else None, state]
        row += [metric_number(section.info, fmean(curve[C])) if C in curve else None for C in C_values]
        rows.append(row)
    return Table(
        name=f"{section.name}-C",
        title=f"Dev {section.info.metric} over C: {section.title}",
        columns=["model", "state", *(f"C={C:g}" for C in C_values)],
        rows=rows,
        naming_columns=["model", "state"],
    ).compact()


def seeds_table(section: Section) -> Table:
    """Return a row for each seed of each main system that has several."""
    rows = []
    for system in section.main:
        if len(system.trials) == 1:
            continue
        for seed, trial in system.trials.items():
            name = section.describe(system)
            if system.is_selected_per_seed:
                name += f" ({section.printed_method(trial.record.state)})"
            row: list[Cell] = [
                integer(system.number),
                name,
                integer(trial.run.provenance.seed),
                integer(seed.task_seed),
            ]
            single_seed = System(system.recipe, {seed: trial})
            row += [system_score(single_seed, split) for split in section.sizes]
            rows.append(row)
    naming_columns = [ROW_NUMBER, "system", "model's seed", "task's seed"]
    return Table(
        name=f"{section.name}-seeds",
        title=f"Every seed: {section.title}, {metric_name(section.info)}",
        columns=[*naming_columns, *section.sizes],
        rows=rows,
        naming_columns=naming_columns,
    ).compact()


def chosen_comparisons(study: Study, number_pairs: Sequence[Sequence[int]]) -> list[Comparison]:
    """Look up the systems for each pair of row numbers (the column #). A pair that cannot be tested is refused."""
    comparisons = []
    for first_number, second_number in distinct(map(tuple, number_pairs)):
        first_section, first = _testable_system(study, first_number)
        second_section, second = _testable_system(study, second_number)
        if first_section is not second_section:
            raise WicexpError(
                f"Systems {first_number} and {second_number} were scored on different items, and cannot be paired."
            )
        comparisons.append((first, second))
    return comparisons


def _testable_system(study: Study, number: int) -> tuple[Section, System]:
    """Return the section and the system with this row number, if the system is shown and has saved predictions."""
    shown = {system.number: (section, system) for section in study.sections for system in section.systems}
    if number not in shown:
        raise WicexpError(f"There is no system {number} among the {len(shown)} in this report. See the column #.")
    section, system = shown[number]
    # Comparing a system with itself fails only if it lacks the predictions that a test needs.
    if paired_difference(system, system, section.reported_split) is None:
        raise WicexpError(f"System {number} has no saved predictions on {section.reported_split}, so it has no test.")
    return section, system


def comparisons_table(section: Section, chosen: Sequence[Comparison] = ()) -> Table:
    """Return the tests of the `chosen` pairs. By default, the system selected on dev is tested against each row."""
    split = section.reported_split
    if chosen:
        in_this_section = [(first, second) for first, second in chosen if first in section.systems]
        tests = corrected_tests(in_this_section, split)
    else:
        tests = selected_against_the_rest(section)
    shown_tests = [test for test in tests if test.second not in section.hidden]

    method = "Paired bootstrap" if section.selected.correct(split) is None else "Exact paired test"
    family = "this table"
    if len(shown_tests) < len(tests):
        family = f"all {len(tests)} comparisons, including those with rows that are not shown"
    note = (
        f"{method}. The verdict takes p below {LEVEL}, corrected by Holm's method over {family}; "
        "the intervals are not corrected. It covers the choice of items, and not that of seeds."
    )
    if split == "dev" and not section.selected.is_nested:
        note += " The systems were also selected on dev, which flatters the selected one."
    return Table(
        name=f"{section.name}-comparisons",
        title=f"Which gaps are real, on {split}: {section.title}",
        columns=["A", "B", "A less B", "p", "corrected p", "verdict"],
        rows=[_comparison_row(section, test) for test in shown_tests],
        note=note,
        headings={"A less B": "A minus B"},
        naming_columns=["A", "B"],
    )


def _comparison_row(section: Section, test: CorrectedTest) -> list[Cell]:
    """Return one test's cells: the two systems, their difference, the p-values and the verdict."""
    difference = test.difference
    size = metric_number(section.info, difference.size, (difference.low, difference.high))
    if not test.is_significant:
        verdict = "within noise"
    elif test.first_is_better:
        verdict = "A is better"
    else:
        verdict = "B is better"
    return [
        NumberedName(test.first.number, section.describe(test.first)),
        NumberedName(test.second.number, section.describe(test.second)),
        size._replace(style=f"+{size.style}"),
        Number(difference.p, ".2g"),
        Number(test.corrected_p, ".2g"),
        verdict,
    ]
