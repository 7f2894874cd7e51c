"""The report's LaTeX tables."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from wicexp.report.table import Number, Table

ACL_PAGE = r"""\documentclass[11pt,twocolumn]{article}\usepackage[a4paper,margin=2.5cm]{geometry}
\setlength\columnsep{0.6cm}\usepackage{booktabs}\begin{document}"""


def scores(rows, splits=("dev", "test"), name="mine"):
    cells = [
        [f"{name}_{at}", *(Number(50 + at + n, ".1f", (-40.5, 60.5)) for n, _ in enumerate(splits))]
        for at in range(rows)
    ]
    return Table("wic_2-accuracy", "WiC & co", ["model", *splits], cells, sizes={"dev": 1638}).with_best(splits)


def test_a_float_has_a_caption_and_a_label_and_bolds_each_columns_best():
    source = scores(3).latex()
    assert re.findall(r"\\textbf\{(.*?)\}", source) == ["52.0", "53.0"] and r"\begin{table}" in source
    assert r"\caption{WiC \& co (dev n=1,638). Bold is the best in its column.}" in source
    assert r"\label{tab:wic-2-accuracy}" in source
    lowest = scores(3).with_best(["dev"], higher_is_better=False).latex()
    assert re.findall(r"\\textbf\{(.*?)\}", lowest) == ["50.0", "53.0"]


def test_a_table_too_large_for_a_page_is_divided_and_loses_no_figure():
    table = scores(90, [f"split {at}" for at in range(20)])
    source = table.latex()
    labels = re.findall(r"\\label\{(.*?)\}", source)
    assert len(set(labels)) == len(labels) > 2 and source.count("60.5{]}") == 90 * 20


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs and geometry")
@pytest.mark.parametrize("font", ["", r"\usepackage{times}"], ids=["Computer Modern", "Times"])
def test_tables_of_any_size_fit_the_acl_page(font):
    names = ["mine", "WWW MMM " * 9, "some/very_long_path" * 6]
    tables = [
        scores(rows, [f"s{at}" for at in range(splits)], name)
        for rows, splits in ((3, 2), (70, 5), (9, 20))
        for name in names
    ]
    body = "\\clearpage\n".join(table.latex() for table in tables)
    Path("paper.tex").write_text(ACL_PAGE.replace(r"\begin{doc", font + r"\begin{doc") + body + r"\end{document}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log and "too large" not in log
