"""What a command checks, imports and prints before any work."""

import sys
from pathlib import Path

import pytest
from support.running import TRAIN, ended, run, spawn, started
from support.sample_splits import BANKS


def test_a_wrong_python_is_named_before_anything_is_made():
    Path("python").write_text('#!/bin/sh\n[ "$1" = -V ] && echo Python 3.9.2\n')
    Path("python").chmod(0o755)
    with started(["sh", Path(TRAIN[1]).with_name("install.sh"), "."], PYTHON="./python") as process:
        result = ended(process)
    assert result.code == 1
    assert "is Python 3.9.2" in result.err
    assert not Path(".venv").exists()


@pytest.mark.parametrize("command", ["train", "evaluate", "sweep", "prepare", "bench"])
def test_help(command):
    result = run(command, "--help")
    assert result.code == 0
    assert "key=value" in result.out
    assert command in run().out


def test_compare_and_help_import_nothing_slow(trained):
    script = "import sys, wicexp.cli.main as m\ntry: m.main(sys.argv[1:])\nfinally: print(*sys.modules)"
    slow = {"pytorch_lightning", "sklearn", "wandb", "matplotlib", "transformers", "gensim", "hydra", "openpyxl"}
    assert not slow & set(spawn([sys.executable, "-c", script, "compare", trained, *BANKS, "--word=bank"]).out.split())
    assert not {"torch", *slow} & set(spawn([sys.executable, "-c", script, "--help"]).out.split())
