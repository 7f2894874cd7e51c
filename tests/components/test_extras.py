"""What a user sees who has not installed an extra."""

import sys
import tomllib

import pytest
from support.running import ROOT, refusal


@pytest.mark.parametrize(
    ("module", "extra", "command"),
    [
        ("h5py", "elmo", ["compare", "elmo:small", "a bank", "the bank", "--word", "bank"]),
        ("wandb_workspaces", "dashboard", ["dashboard", "--dry-run"]),
    ],
)
def test_a_missing_extra_is_named_before_any_work(monkeypatch, tmp_path, module, extra, command):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in refusal(*command)
    assert not list(tmp_path.iterdir())
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras[extra][0].startswith(module.replace("_", "-"))
