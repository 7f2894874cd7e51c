"""The drafts of outputs never stay behind."""

import os
import subprocess
from pathlib import Path

import pytest
from support.running import INPUTS, succeed

from wicexp.errors import WicexpError
from wicexp.io import drafts


def test_the_draft_of_a_killed_process_is_removed_and_that_of_a_living_one_is_not(trained):
    with subprocess.Popen(["true"]) as dead:
        pass
    for process in (dead.pid, os.getppid()):
        Path(f".out.csv.{process}.tmp").touch()
    succeed("score", trained, INPUTS / "pairs/clean.csv", "-o", "out.csv")
    assert [path.name for path in Path().glob(".out*")] == [f".out.csv.{os.getppid()}.tmp"]


def test_no_draft_stays_when_one_of_several_files_fails():
    Path("file").touch()
    with pytest.raises(WicexpError, match="Cannot write file/second"):
        drafts.write_together({Path("first"): b"1", Path("file/second"): b"2"})
    assert [path.name for path in Path().iterdir()] == ["file"]
