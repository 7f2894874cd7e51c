"""The sentences under a task's table, and in the page's headline, that say how far its scores can be trusted."""

from wicexp.report.distinct import distinct
from wicexp.report.number_formats import metric_number
from wicexp.report.section import Section
from wicexp.report.significance import selected_against_the_rest
from wicexp.report.systems import TIE

SEEDS_NOTE = "Scores are means over seeds, and ± gives their standard deviation."


def selection_notes(section: Section) -> list[str]:
    """Say what the star means."""
    if not section.has_dev:
        return ["There is no dev split, so nothing was selected."]
    if not section.selected.is_nested:
        return ["* selected on dev."]
    record = section.selected.first.record
    names = [section.printed_method(record.state), section.printed_method(record.similarity)]
    return [
        "* is the score to quote: by nested cross-validation, each fold was scored by the row that did best without "
        "it. The highest of the other rows overstates what new pairs will get.",
        f"Selected on all the pairs: {' + '.join(filter(None, names))}.",
    ]


def tie_notes(section: Section) -> list[str]:
    """Name the rows that tie with the selected row on dev."""
    if not section.tied:
        return []
    return [
        f"That is a tie with {' and '.join(section.describe(system) for system in section.tied)}.",
        "A tie goes to a run's own choice, and then to the first in the alphabet by state, similarity and model.",
    ]


def hidden_notes(section: Section) -> list[str]:
    """Say how many rows the user left out, and whether one of them would have been selected."""
    hidden_count = len(section.all_main) - len(section.main)
    if not hidden_count:
        return []
    notes = [f"{len(section.main)} of {len(section.all_main)} rows are shown."]
    if section.hides_a_better_model:
        notes.append("A model that is not shown did better on dev.")
    return notes


def baseline_notes(section: Section) -> list[str]:
    """Name each baseline, hidden or not, that the selected system is not shown to beat."""
    reported_split = section.reported_split
    tests = {test.second: test for test in selected_against_the_rest(section)}
    notes = []
    for system in section.all_main:
        if not system.recipe.baseline or system is section.selected:
            continue
        claims = []
        for split in section.sizes:
            if not (system.seed_scores(split) and section.selected.seed_scores(split)):
                continue
            lead = section.lead(system, split)
            if lead > TIE:
                claims.append(f"beats it on {split}")
            elif lead > -TIE:
                claims.append(f"ties it on {split}")
            elif split == reported_split and system in tests and not tests[system].is_significant:
                claims.append(f"is within noise of it on {split}")
        if claims:
            notes.append(f"The baseline “{section.subject(system)}” {' and '.join(claims)}.")
    if notes and not section.has_dev:  # No headline has named the system that "it" stands for.
        notes.insert(0, f"The baselines are compared with {section.describe(section.selected)}.")
    return notes


def left_out_notes(section: Section) -> list[str]:
    """Count what the task left out of its data."""
    counts = []
    for system in section.systems:
        for trial in system.trials.values():
            counts += [f"{what}: {count:,}" for what, count in trial.run.info.left_out.items()]
    return [f"Left out are {'; '.join(distinct(counts))}."] if counts else []


def published_notes(section: Section) -> list[str]:
    """Give each score that was published for the task, with what a reader must know to compare it."""
    return [
        f"Published, for reference: {entry.system} {metric_number(section.info, entry.figure)} ({entry.details})."
        for entry in section.info.published
    ]
