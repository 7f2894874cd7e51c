"""Renaming a report's rows, and choosing which to show."""

from pathlib import Path

import pytest
from support.running import refusal, succeed, table

from wicexp.errors import WicexpError
from wicexp.report import notes, plots
from wicexp.report.leaderboard import leaderboard, standings
from wicexp.report.page import write_report
from wicexp.report.rows import choose_rows
from wicexp.report.study import Study
from wicexp.report.study_tables import chosen_comparisons, comparisons_table, results_table

pytestmark = pytest.mark.usefixtures("_without_rendering")


@pytest.fixture
def study(make_run):
    """Dev selects predictor, though hidden is the better on test. The labels are width=1, width=2 and width=3."""
    runs = []
    for task in ("first", "second"):
        for width, accuracy in ((1, 0.7), (2, 0.6), (3, 0.8)):
            states = {"hidden": (0.5, 0.9), "predictor": (accuracy, accuracy), "layer1": (0.5, 0.5)}
            baselines = {"overlap": (0.85, 0.85)}
            runs.append(make_run("small", states, task=task, settings={"model.width": width}, baselines=baselines))
    return Study(runs)


def rows_of(shown):
    columns, rows = shown.plain()
    return [dict(zip(columns, row, strict=True)) for row in rows]


def test_a_new_name_replaces_the_old_one_in_every_file_and_stays_text(study):
    choose_rows(study, rename=["width=3==<b>50%_$x^$", "predictor=Context", "overlap=Shared words"])
    write_report(study, Path("report.html"))
    texts = {
        path.name: path.read_text() for path in Path().rglob("*") if path.suffix in (".html", ".csv", ".md", ".tex")
    }
    for old_name in ("width=3", "predictor", "overlap"):
        assert [name for name, text in texts.items() if old_name in text] == []
    assert "=&lt;b&gt;50%_$x^$" in texts["report.html"]
    assert "<b>" not in texts["report.html"]
    assert "'=<b>50%_$x^$" in texts["leaderboard.csv"]
    assert r"=\textless{}b\textgreater{}50\%\_\$x\textasciicircum{}\$" in texts["leaderboard.tex"]
    assert Path("report/leaderboard.pdf").exists()


def test_the_plots_have_the_new_names_and_only_the_chosen_rows(study):
    choose_rows(study, rename={"width=1": "Ours", "predictor": "Context"}, only=["Ours", "width=2", "Context"])
    board = plots.models_by_tasks(study, standings(study)).axes[0]
    assert [label.get_text() for label in board.get_yticklabels()] == ["Ours", "width=2"]
    labels = [label.get_text() for label in plots.main_metric(study.sections[0]).axes[0].get_yticklabels()]
    assert labels == ["Ours: Context + cosine", "width=2: Context + cosine"]


def test_a_new_name_does_not_change_how_a_tie_is_broken(make_run):
    study = Study([make_run("small", {"a": (0.7, 0.6), "b": (0.7, 0.9)})])
    choose_rows(study, rename=["a=z"])
    assert study.sections[0].describe(study.sections[0].selected) == "z + cosine"


def test_choosing_a_state_cannot_pass_it_off_as_selected_on_dev(study):
    before = rows_of(leaderboard(study))
    choose_rows(study, only=["hidden"])
    rows = rows_of(results_table(study.sections[0]))
    assert {row["state"] for row in rows} == {"hidden", "predictor", None}
    assert [row["state"] for row in rows if row["won"]] == ["predictor"]
    assert rows_of(leaderboard(study)) == before


def test_hiding_rows_eases_no_correction(study):
    comparisons = {row["B"]: row["corrected p"] for row in rows_of(comparisons_table(study.sections[0]))}
    choose_rows(study, only=["width=1", "width=3", "predictor"])
    shown = comparisons_table(study.sections[0])
    (row,) = rows_of(shown)
    assert row["corrected p"] == comparisons[row["B"]] > row["p"]
    assert "all 9 comparisons" in shown.note


def test_hiding_rows_leaves_the_leaderboards_p_values_as_they_were(study):
    before = rows_of(leaderboard(study))
    choose_rows(study, only=["width=3", "overlap"])
    assert rows_of(leaderboard(study)) == before[2:]


def test_a_hidden_model_or_baseline_that_did_better_is_still_mentioned(study):
    choose_rows(study, only=["width=1"])
    section = study.sections[0]
    assert "3 of 10 rows are shown. A model that is not shown did better on dev." in results_table(section).note
    assert notes.baseline_notes(section) == ["The baseline “overlap” beats it on dev and beats it on test."]


def test_rows_keep_their_numbers_and_a_hidden_one_cannot_be_compared(study):
    choose_rows(study, only=["width=2"])
    assert [row["#"] for row in rows_of(results_table(study.sections[0]))] == [4, 5, 6]
    with pytest.raises(WicexpError, match="no system 1 "):
        chosen_comparisons(study, [(1, 4)])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"only": ["width=4"]}, "no such name(.|\n)*'width=1', 'width=2', 'width=3'(.|\n)*'overlap'"),
        ({"rename": ["width=4=Ours"]}, "Cannot rename 'width=4'(.|\n)*states: 'hidden', 'layer1'"),
        ({"rename": ["hidden"]}, "OLD=NEW"),
        ({"rename": ["width=1"]}, "OLD=NEW"),
        ({"rename": ["hidden= "]}, "must be some text"),
        ({"rename": ["hidden=a", "hidden=b"]}, "twice"),
        ({"rename": {"width=1": "Ours", "width=2": "Ours"}}, "could not be told from 'width=2'"),
        ({"rename": ["width=1=overlap"]}, "could not be told from 'overlap'"),
    ],
)
def test_an_unknown_or_ambiguous_name_is_refused(study, options, cause):
    with pytest.raises(WicexpError, match=cause):
        choose_rows(study, **options)


def test_the_command_renames_and_selects_rows(trained):
    options = ["--rename", "bilm_joint_small=Ours", "--only", "Ours", "word overlap"]
    printed = succeed("report", trained, *options, "-o", "paper.html").out
    assert {row["model"] for row in table("paper/sample_pairs-accuracy.csv")} == {"Ours", "word overlap"}
    assert "bilm_joint_small" not in printed + Path("paper.html").read_text()
    assert "'bilm_joint_small'" in refusal("report", trained, "--only", "bilm", "-o", "other.html")
    assert not Path("other.html").exists()
