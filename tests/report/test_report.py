"""The report's page, tables and comparisons."""

import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from support.running import QUIET, refusal, results, run, table

from wicexp.report.latex import latex_floats
from wicexp.report.table import Number, Table
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

HOSTILE = '=HYPERLINK("x") <script>alert(1)</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def scored(trained, tmp_path_factory):
    """A run with a report, on pairs whose first sentences all start with a formula and a script."""
    folder = tmp_path_factory.mktemp("scored")
    shutil.copytree(SAMPLE_PAIRS, folder / "pairs")
    rows = [line.split("\t") for line in (SAMPLE_PAIRS / "dev.data.txt").read_text().splitlines()]
    for row in rows:
        first_index, second_index = row[2].split("-")
        row[2] = f"{int(first_index) + len(HOSTILE.split())}-{second_index}"
        row[3] = f"{HOSTILE} {row[3]}"
    (folder / "pairs/dev.data.txt").write_text("".join("\t".join(row) + "\n" for row in rows))
    result = run(
        "evaluate", f"model_dir={trained}", f"task.path={folder}/pairs", "logger=none", f"run_dir={folder}/run"
    )
    assert result.code == 0, result.err
    return folder / "run"


def test_the_page_needs_no_other_file_and_keeps_text_as_text(scored):
    page = Page(scored / "report.html")
    images = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(images) == 5
    assert all(source.startswith("data:image/png") for source in images)
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    assert HOSTILE in page.text
    assert "mark" in {tag for tag, _ in page.tags}
    for name in ("wic-accuracy.csv", "wic-accuracy.md", "wic-accuracy.tex", "wic-C.png", "learning-curves.pdf"):
        assert (scored / "report" / name).stat().st_size


def test_a_spreadsheet_gets_no_formula(scored):
    assert all(row["sentence1"].startswith(f"'{HOSTILE}") for row in table(scored / "predictions/dev.csv"))
    odd = Table("t", "T", ["=name", "x"], [["@a|b_&", Number(-1.5)], ["\t=1", Number(2)]])
    assert list(csv.reader(odd.csv().splitlines())) == [["'=name", "x"], ["'@a|b_&", "-1.5"], ["'\t=1", "2"]]
    assert r"@a\|b\_\&" in odd.markdown()
    assert r"@a\textbar{}b\_\&" in latex_floats(odd)


def test_submission_files_give_the_selected_systems_accuracy(scored):
    (selected,) = [row for row in results(scored) if row["chosen"]]
    gold = (SAMPLE_PAIRS / "test.gold.txt").read_text().split()
    said = (scored / "predictions/test/output.txt").read_text().split()
    assert np.mean(np.array(said) == gold) == selected["metrics"]["test/accuracy"]
    assert not (scored / "predictions/test/WiC.jsonl").exists()  # SuperGLUE numbers the pairs in another order.


def test_each_way_of_slicing_adds_up_to_the_whole(scored):
    (selected,) = [row for row in results(scored) if row["chosen"]]
    rows = table(scored / "report/wic-slices.csv")
    assert len({row["by"] for row in rows}) == 5
    for way in {row["by"] for row in rows}:
        right = sum(float(row["test"] or 0) * float(row["test n"] or 0) for row in rows if row["by"] == way)
        assert right / 6000 == pytest.approx(selected["metrics"]["test/accuracy"])


def test_any_two_systems_can_be_compared_and_other_items_are_kept_apart(scored, trained):
    result = run("report", scored, trained, "--compare", 2, 4, "--compare", 1, 3, "-o", "both.html")
    assert result.code == 0
    assert result.out.count("accuracy in %") == 2
    answers = json.loads((scored / "predictions.json").read_text())["splits"]["test"]
    right = (np.array(answers["log_odds"]) > 0) == answers["labels"]
    wins = (right[1] & ~right[3]).sum()
    losses = (right[3] & ~right[1]).sum()
    first, _ = table("both/wic-comparisons.csv")
    assert float(first["p"]) == pytest.approx(binomtest(wins, wins + losses).pvalue)
    assert "different items" in refusal("report", scored, trained, "--compare", 1, 9)
    assert "no system 40" in refusal("report", scored, "--compare", 1, 40)


def test_a_run_without_predictions_or_a_record_of_training_still_gets_a_report(trained):
    shutil.copytree(trained, "old", ignore=shutil.ignore_patterns("predictions*", "training.json"))
    assert run("report", "old").code == 0
    assert "bilm_joint_small" in Page("old/report.html").text
    assert Path("old/report/learning-curves.png").exists()


def test_unlabelled_test_pairs_get_predictions_and_no_accuracy(trained):
    shutil.copytree(SAMPLE_PAIRS, "wic", ignore=shutil.ignore_patterns("test.gold.txt"))
    assert run("evaluate", f"model_dir={trained}", "task.path=wic", *QUIET, "run_dir=run").code == 0
    assert Path("run/predictions/test/output.txt").read_text() == (trained / "predictions/test/output.txt").read_text()
    assert not any(name.startswith("test/") for row in results("run") for name in row["metrics"])


def test_report_names_what_is_wrong(trained):
    Path("paper").mkdir()
    Path("paper/models.tex").write_text("mine")
    assert "other files" in refusal("report", trained, "-o", "paper.html")
    assert Path("paper/models.tex").read_text() == "mine"
    Path("empty").mkdir()
    assert "no such folder" in refusal("report", "absent")
    assert "no finished run" in refusal("report", "empty")
    assert "ends in .html" in refusal("report", "empty", "-o", "results.json")
