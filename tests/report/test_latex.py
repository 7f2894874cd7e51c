"""The report's LaTeX tables."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from wicexp.report.latex import latex_floats
from wicexp.report.leaderboard import leaderboard
from wicexp.report.study import Study
from wicexp.report.study_tables import comparisons_table, results_table
from wicexp.report.table import Number, Table

ACL_PAGE = r"""\documentclass[11pt,twocolumn]{article}\usepackage[a4paper,margin=2.5cm]{geometry}
\setlength\columnsep{0.6cm}\usepackage{booktabs}\begin{document}"""


def has_latex_packages():
    if not shutil.which("pdflatex"):
        return False
    return subprocess.run(["kpsewhich", "booktabs.sty", "geometry.sty"], capture_output=True).returncode == 0


def scores(rows, splits=("dev", "test"), name="mine", sd=None):
    cells = []
    for row in range(rows):
        numbers = [Number(50 + row + column, ".1f", (-40.5, 60.5), sd=sd) for column in range(len(splits))]
        cells.append([f"{name}_{row}", *numbers])
    return Table("wic_2-accuracy", "WiC & co", ["model", *splits], cells, sizes={"dev": 1638}).with_best(splits)


def test_a_float_has_a_caption_and_a_label_and_bolds_each_columns_best():
    source = latex_floats(scores(3))
    assert re.findall(r"\\textbf\{(.*?)\}", source) == ["52.0", "53.0"]
    assert r"\begin{table}" in source
    assert r"\caption{WiC \& co (dev n=1,638). Bold is the best in its column.}" in source
    assert r"\label{tab:wic-2-accuracy}" in source
    lowest = latex_floats(scores(3).with_best(["dev"], higher_is_better=False))
    assert re.findall(r"\\textbf\{(.*?)\}", lowest) == ["50.0", "53.0"]


def test_a_table_too_large_for_a_page_is_divided_and_loses_no_figure():
    table = scores(90, [f"split {number}" for number in range(20)])
    source = latex_floats(table)
    labels = re.findall(r"\\label\{(.*?)\}", source)
    assert len(set(labels)) == len(labels) > 2
    assert source.count("60.5{]}") == 90 * 20
    assert "scriptsize" not in source


@pytest.mark.slow
@pytest.mark.skipif(not has_latex_packages(), reason="needs pdflatex, with booktabs and geometry")
@pytest.mark.parametrize("font", ["", r"\usepackage{times}"], ids=["Computer Modern", "Times"])
def test_tables_of_any_size_fit_the_acl_page(font):
    names = ["mine", "WWW MMM " * 9, "some/very_long_path" * 6]
    tables = [
        scores(rows, [f"s{number}" for number in range(splits)], name, sd)
        for rows, splits in ((3, 2), (70, 5), (9, 20))
        for name in names
        for sd in (None, 10.5)
    ]
    body = "\\clearpage\n".join(latex_floats(table) for table in tables)
    Path("paper.tex").write_text(ACL_PAGE.replace(r"\begin{doc", font + r"\begin{doc") + body + r"\end{document}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log
    assert "too large" not in log


def test_a_paper_gets_no_row_numbers_and_the_star_follows_the_selected_name(make_run):
    section = Study([make_run("good", {"hidden": (0.9, 0.9)}), make_run("bad", {"hidden": (0.6, 0.6)})]).sections[0]
    results = latex_floats(results_table(section))
    assert "model & state & similarity & dev & test" in results
    assert "\ngood {*} & hidden" in results
    assert "\ngood: hidden + cosine & bad: hidden + cosine" in latex_floats(comparisons_table(section))


@pytest.mark.parametrize(("task_count", "has_intervals"), [(2, True), (9, False)])
def test_a_leaderboard_gives_up_its_intervals_only_to_stay_one_float(make_run, task_count, has_intervals):
    runs = []
    for number in range(task_count):
        runs += [make_run(name, {"hidden": (0.7, 0.7)}, task=f"t{number}") for name in ("one", "other")]
    source = latex_floats(leaderboard(Study(runs)))
    assert source.count(r"\caption") == 1
    assert ("{[}" in source) == has_intervals
    assert ("intervals" in source) == has_intervals
