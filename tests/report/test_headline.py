"""The headline names ties and baselines that are not beaten."""

from pathlib import Path

import pytest
from support.running import ON_SAMPLE, succeed

import wicexp

pytestmark = pytest.mark.usefixtures("_without_rendering")


def test_a_tie_on_dev_is_named_and_does_not_rest_on_the_order(trained, my_module):
    for name in ("a", "b"):
        wicexp.register("similarities", f"tied_{name}", lambda first, second: (first * second).sum(1))
        succeed(
            "evaluate", f"model_dir={trained}", "state=hidden", f"similarity=tied_{name}", *ON_SAMPLE, f"run_dir={name}"
        )
    for order in ("ab", "ba"):
        tables = succeed("report", *order).out
        assert "a tie with" in tables
        assert "tied_a" in next(line for line in tables.splitlines() if "  *  " in line)


def test_the_headline_names_a_baseline_that_is_not_beaten_and_no_paper_stands_beside_word_vectors():
    Path("words.vec").write_text("the 1 0\nbank 0 1\n")
    result = succeed(
        "evaluate",
        "model_dir=words.vec",
        "state=hidden",
        "similarity=cosine",
        "task=sample_pairs",
        "logger=none",
        "run_dir=run",
    )
    headline = Path("run/report.html").read_text().partition("The system selected on dev")[2].partition("</p>")[0]
    assert "The baseline “majority class”" in headline
    assert "paper" not in result.out


def test_without_a_dev_split_the_system_that_baselines_are_compared_with_is_named(made_up):
    settings = ["model_dir=py:support.made_up.Noise", "task=usim", f"data_dir={made_up}", "logger=none"]
    succeed("evaluate", *settings, "run_dir=run")
    page = Path("run/report.html").read_text()
    assert "The baselines are compared with" in page.partition("The baseline “")[0]
