"""A report replaces only its own files."""

import shutil
from pathlib import Path

import pytest
from support.running import QUIET, refusal, succeed

from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

pytestmark = pytest.mark.usefixtures("_without_rendering")


def test_a_report_replaces_only_what_it_wrote(trained):
    shutil.copytree(trained, "copy")
    Path("report.html").write_text("mine")
    assert "did not write" in refusal("report", trained, "copy")
    for command in (["sweep", f"model_dir=[{trained},copy]"], ["evaluate", "-m", f"model_dir={trained}", "C=1,2"]):
        assert "did not write" in refusal(*command, "task=sample_pairs", "logger=none", "run_dir=.")
    assert Path("report.html").read_text() == "mine"
    assert not Path("0").exists()
    Path("report.html").unlink()
    succeed("report", trained, "copy")
    with Path("report/models.tex").open("a") as file:
        file.write("% My caption")
    assert "models.tex has been edited" in refusal("report", trained, "copy")


def test_a_new_report_leaves_no_table_of_the_old_one_but_keeps_the_users_files(trained):
    succeed("report", trained, "-o", "page.html")
    Path("page/notes.txt").write_text("mine")
    succeed("evaluate", f"model_dir={trained}", "task=pairs", f"task.path={SAMPLE_PAIRS}", *QUIET, "run_dir=run")
    succeed("report", "run", "-o", "page.html")
    assert not list(Path("page").glob("sample_pairs*"))
    assert Path("page/notes.txt").exists()
