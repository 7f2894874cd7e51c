"""The leaderboard's marks, its bold type and its plot."""

from dataclasses import replace
from itertools import combinations

import pytest
from scipy.stats import binomtest
from statsmodels.stats.multitest import multipletests

from wicexp.report import plots
from wicexp.report.leaderboard import leaderboard, standings
from wicexp.report.study import Study
from wicexp.results.records import Published

ACCURACIES = {"best": 0.8, "close": 0.78, "far": 0.6}


@pytest.fixture
def runs(make_run):
    """Three models on two tasks. On the second, the baseline is the best."""
    runs = []
    for task, baseline in (("first", 0.5), ("second", 0.95)):
        options = {"task": task, "baselines": {"overlap": (baseline, baseline)}, "published": [Published("big", 0.99)]}
        runs += [make_run(name, {"hidden": (0.7, accuracy)}, **options) for name, accuracy in ACCURACIES.items()]
    return runs


def column(table, name):
    return {row[0]: row[table.columns.index(name)] for row in table.rows}


def test_only_scores_significantly_below_the_best_are_marked(runs):
    table = leaderboard(Study(runs))
    assert [name for name, cell in column(table, "first").items() if cell.is_worse] == ["far", "no model"]
    assert [name for name, cell in column(table, "second").items() if cell.is_worse] == ["best", "close", "far"]
    assert "60.0↓" in table.text()


def test_the_mark_is_explained_only_where_the_table_has_it(runs, make_run):
    assert "↓ is significantly worse" in leaderboard(Study(runs)).note
    equals = [make_run(name, {"hidden": (0.7, 0.7)}, task=task) for name in "ab" for task in ("first", "second")]
    table = leaderboard(Study(equals))
    assert "↓" not in table.text()
    assert "No tested score is significantly worse" in table.note


def test_a_title_with_a_comma_is_quoted_in_a_list_of_tasks(runs):
    for run in runs[:3]:
        run.stored_info = replace(run.stored_info, title="Sample, not WiC")
    assert "No model: overlap for “Sample, not WiC”, second." in leaderboard(Study(runs)).note


@pytest.mark.parametrize(("second_state", "has_note"), [("hidden", False), ("predictor", True)])
def test_a_note_says_when_a_row_has_different_states_on_different_tasks(make_run, second_state, has_note):
    first = make_run("small", {"hidden": (0.7, 0.7)}, task="first")
    second = make_run("small", {second_state: (0.7, 0.7)}, task="second")
    assert ("Each task's own table names them." in leaderboard(Study([first, second])).note) == has_note


def test_the_p_values_are_mcnemars_corrected_over_all_pairs(runs):
    right = {run.provenance.name: run.predictions["test"].right(0) for run in runs[:3]}
    right["no model"] = runs[0].predictions["test"].right(1)
    p_values = {}
    for first, second in combinations(right, 2):
        wins = (right[first] & ~right[second]).sum()
        losses = (right[second] & ~right[first]).sum()
        p_values[first, second] = binomtest(wins, wins + losses).pvalue
    corrected = dict(zip(p_values, multipletests(list(p_values.values()), method="holm")[1], strict=True))
    cells = column(leaderboard(Study(runs)), "first")
    for name in ("close", "far", "no model"):
        assert cells[name].corrected_p == pytest.approx(corrected["best", name])


def test_a_large_difference_is_marked_though_the_pairs_outnumber_what_the_bootstrap_resolves(make_run):
    runs = [make_run("model0", {"hidden": (0.9, 0.9)}, task="other")]
    for number in range(9):  # 36 pairs, and 36 times the bootstrap's smallest p-value is over 0.05.
        quality = 0.2 if number else 0.9
        runs.append(make_run(f"model{number}", {"hidden": (quality, quality)}, task="graded", is_graded=True))
    cells = column(leaderboard(Study(runs)), "graded")
    assert [cell.is_worse for cell in cells.values()] == [False] + [True] * 8


def test_bold_is_the_best_measured_score_even_if_it_is_a_baselines(runs):
    table = leaderboard(Study(runs))
    assert [name for name, cell in column(table, "first").items() if cell.is_best] == ["best"]
    assert [name for name, cell in column(table, "second").items() if cell.is_best] == ["no model"]
    assert "leaving the published scores aside" in table.html()


def test_the_plot_has_a_panel_for_each_task_with_each_rows_score_and_interval(runs):
    study = Study(runs)
    panels = plots.models_by_tasks(study, standings(study)).axes
    assert [axes.get_title() for axes in panels] == ["first", "second"]
    assert [label.get_text() for label in panels[0].get_yticklabels()] == [*ACCURACIES, "no model"]
    far = column(leaderboard(study), "first")["far"]
    interval, point = (line for line in panels[0].lines if line.get_ydata()[0] == 2)
    assert tuple(interval.get_xdata()) == far.interval
    assert point.get_xdata() == pytest.approx([60])
    assert point.get_markerfacecolor() == "white"
