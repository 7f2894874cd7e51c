"""How a command ends, also on a signal or a closed pipe."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.running import ROOT, ended, started, table, wait_for
from support.word_uses import ORACLE, WORD

WICEXP = [sys.executable, "-m", "wicexp"]
TESTS = str(ROOT / "tests")


def test_a_closed_pipe_costs_no_file(corpora):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [*WICEXP, "senses", ORACLE, WORD, "old", "--examples", "60", "--csv", "uses.csv"]
    environment = os.environ | {"PYTHONPATH": TESTS, "PYTHONUNBUFFERED": "1"}
    assert subprocess.run(command, stdout=write_end, env=environment, check=False).returncode == 141
    os.close(write_end)
    assert len(table("uses.csv")) == 24
    assert Path(f"senses-{WORD}.png").exists()


def test_sigterm_leaves_no_draft_and_no_temporary_folder(made_up):
    Path("tmp").mkdir()
    shutil.make_archive("data/wordnet/WordNet-3.0", "gztar", made_up / "wordnet")
    Path("stalled.py").write_text(
        "import time, wicexp.data.wordnet\nfrom support.made_up import Oracle\n"
        "wicexp.data.wordnet.WordNet = lambda folder: (open('unpacked', 'w'), time.sleep(200))"
    )
    command = [*WICEXP, "disambiguate", "py:stalled.Oracle", "a boat", "-o", "tags.csv", "--data-dir", "data"]
    with started(command, PYTHONPATH=TESTS, TMPDIR=str(Path("tmp").resolve())) as process:
        wait_for(Path("unpacked").exists, process)
        assert list(Path().glob(".tags.csv.*"))
        assert list(Path("tmp").rglob("index.sense"))
        process.send_signal(signal.SIGTERM)
        assert ended(process).code == 143
    assert not list(Path().glob("*tags.csv*"))
    assert not list(Path("tmp").rglob("index.sense"))


@pytest.mark.parametrize(("has_triton", "is_frozen"), [(True, False), (False, True)])
def test_the_last_collection_is_skipped_only_without_triton_which_would_report_leaks(has_triton, is_frozen):
    program = f"""
import atexit, gc, sys
atexit.register(lambda: print(gc.get_freeze_count() > 1000))
import wicexp.cli
if {has_triton}:
    sys.modules["triton"] = sys
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == str(is_frozen)
