"""Every table fits 100 columns, and loses nothing for it."""

import re
from collections import Counter

import pytest
from support.running import QUIET, succeed

from wicexp.report.leaderboard import leaderboard
from wicexp.report.study import Study
from wicexp.report.study_tables import comparisons_table, results_table, summary_tables
from wicexp.report.table import Number, Table

LONG_NAME = "some-laboratory/a_multilingual_encoder_with_a_very_long_name_that_was_trained_for_longer-v"
PAPERS_MODEL = {"model.objective": "joint", "data.name": "wikipedia"}


def widest(text):
    return max(len(line) for line in text.splitlines())


def numbers_in(text):
    return Counter(re.findall(r"\d+\.\d+", text))


@pytest.fixture
def suite(make_run):
    """Two seeds of two models whose long names differ only at the end, on seven tasks."""
    runs = []
    states = {"hidden": (0.6, 0.62), "predictor": (0.7, 0.66)}
    for task in range(7):
        for name in (f"{LONG_NAME}1", f"{LONG_NAME}2"):
            runs += [make_run(name, states, task=f"benchmark-{task}", seed=seed) for seed in (0, 1)]
    return Study(runs)


def test_a_suite_with_seeds_and_long_names_fits_and_keeps_every_figure(suite):
    for table in [*summary_tables(suite), comparisons_table(suite.sections[0]), leaderboard(suite)]:
        figures = " ".join(str(cell) for row in table.rows for cell in row if isinstance(cell, Number))
        assert widest(table.text()) <= 100
        assert numbers_in(figures) <= numbers_in(table.text())


def test_every_block_of_a_divided_table_spells_each_name_in_full(suite):
    blocks = leaderboard(suite).text().split("\n\n")
    assert len(blocks) > 1
    for block in blocks:
        name_width = len(re.search(r"^-+", block, re.MULTILINE)[0])
        names = "".join(line[:name_width].strip() for line in block.splitlines())
        assert f"{LONG_NAME}1{LONG_NAME}2" in names


def test_a_narrow_table_is_left_on_one_line_a_row():
    table = Table("t", "Title", ["model", "test"], [["a", Number(61.25, ".1f", (58.0, 64.0))], ["b", Number(9.0)]])
    assert table.text().splitlines() == [
        "Title",
        "model               test",
        "-----  -----------------",
        "a      61.2 [58.0, 64.0]",
        "b       9.0",
    ]


def test_a_long_title_heading_and_note_are_wrapped():
    table = Table("t", "title " * 40, ["model", "h" * 300], [["a", Number(1.0)]], note="see " + "x" * 250)
    assert widest(table.text()) <= 100
    assert table.text().count("h") == 300
    assert table.text().count("x") == 250


def test_the_main_commands_table_fits(trained):
    assert widest((trained / "stdout.txt").read_text().partition("Saved in")[0]) <= 100


def test_a_sweeps_table_fits_with_dev_beside_test(trained):
    printed = succeed("sweep", f"model_dir={trained}", "task=sample_pairs", *QUIET, "run_dir=run").out
    assert widest(printed) <= 100
    assert re.search(r"dev \(n=60\) +test \(n=60\)", printed)


@pytest.mark.parametrize(
    ("task", "settings", "is_comparable"),
    [
        ("wic", PAPERS_MODEL, True),
        ("pairs", PAPERS_MODEL, False),
        ("wic", PAPERS_MODEL | {"data.name": "sample"}, False),
        ("wic", PAPERS_MODEL | {"model.objective": "separate"}, False),
        ("wic", PAPERS_MODEL | {"model.filters": [32]}, False),
    ],
)
def test_the_papers_columns_need_its_task_objective_and_corpus(make_run, task, settings, is_comparable):
    run = make_run("bilm", {"predictor": (0.6, 0.6)}, task=task, settings=settings)
    text = results_table(Study([run]).sections[0]).text()
    assert bool(re.search(r"60\.5 +59\.1", text)) == is_comparable
    assert ("Ansell" in text) == is_comparable
