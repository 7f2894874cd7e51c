"""The arguments of `wicexp report`."""

from pathlib import Path

import pytest
from support.running import refusal, run, succeed


@pytest.mark.slow
def test_rows_are_renamed_and_selected_in_the_terminal_and_on_the_page(trained):
    options = ["--rename", "cosine=Angle", "--only", "Angle", "word overlap"]
    printed = succeed("report", trained, *options, "-o", "page.html").out
    assert " Angle " in printed
    assert " cosine " not in printed
    assert "word overlap" in printed
    assert "majority class" not in printed
    assert "Angle" in Path("page.html").read_text()


@pytest.mark.parametrize("options", [["--rename", "cosin=Angle"], ["--only", "cosin"]])
def test_a_name_that_no_row_has_is_refused_before_any_page_is_written(trained, options):
    assert "cosine" in refusal("report", trained, *options, "-o", "page.html")
    assert not Path("page.html").exists()


def test_two_files_of_predictions_need_different_names(trained):
    result = run("report", trained, "--predictions", "a/scores.csv", "--predictions", "b/scores.csv")
    assert result.code == 2
    assert "the same name" in result.err


@pytest.mark.parametrize("options", [["--rename", "a=A", "b=B"], ["--rename", "a=A", "--rename", "b=B"]])
def test_rename_takes_several_names(monkeypatch, options):
    calls = []
    monkeypatch.setattr("wicexp.cli.report.write_report", lambda runs, rename, **_: calls.append((runs, rename)))
    succeed("report", "runs/m", *options)
    assert calls == [([Path("runs/m")], ["a=A", "b=B"])]
