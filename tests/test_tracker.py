import json
from pathlib import Path

import pytest
import wandb
from support import TRAIN, results, run, spawn

from wicexp.config import LoggerConfig
from wicexp.report.tracker import choose_mode


def test_without_a_login_each_job_logs_offline_to_a_run_of_its_own(trained):
    result = run("evaluate", "-m", f"model_dir={trained}", "state=hidden,predictor", "similarity=dot", "run_dir=all")
    assert result.code == 0 and "Warning" not in result.err
    logs = [next(Path(f"all/{job}/wandb").glob("offline-run-*/*.wandb")) for job in (0, 1)]
    assert logs[0].name != logs[1].name
    assert b"sample_pairs/hidden_dot/dev/accuracy" in logs[0].read_bytes()
    assert b"hidden_dot" not in logs[1].read_bytes()


def test_training_logs_its_curves_without_a_prompt_or_a_warning(tiny):
    result = spawn([*TRAIN, *tiny, "logger=wandb", "trainer.max_steps=3", "run_dir=run"])
    assert "warn" not in result.err.lower() and "wandb:" not in result.err
    (log,) = Path("run/wandb").glob("offline-run-*/*.wandb")
    assert b"train/loss" in log.read_bytes() and b"valid/pseudo_perplexity" in log.read_bytes()
    assert json.loads(Path("run/run.json").read_text())["id"] in log.name


@pytest.mark.parametrize(
    ("environment", "netrc", "setting", "mode"),
    [
        ({}, "", "auto", "offline"),
        ({}, "", "online", "offline"),
        ({}, "machine example.org login a password b", "auto", "offline"),
        ({}, "machine api.wandb.ai login user password b", "auto", "online"),
        ({"WANDB_API_KEY": "b"}, "", "auto", "online"),
        ({"WANDB_API_KEY": "b"}, "", "offline", "offline"),
        ({"WANDB_API_KEY": "b", "WANDB_MODE": "offline"}, "", "auto", "offline"),
    ],
)
def test_online_only_when_logged_in(monkeypatch, environment, netrc, setting, mode):
    Path("netrc").write_text(netrc)
    for name, value in (environment | {"NETRC": "netrc"}).items():
        monkeypatch.setenv(name, value)
    assert choose_mode(LoggerConfig("wandb", "project", None, setting)) == mode


@pytest.mark.parametrize(("owner", "method"), [(wandb, "init"), (wandb.Run, "log")])
def test_a_wandb_failure_costs_no_result(tiny, monkeypatch, owner, method):
    def fail(*arguments, **named):
        raise RuntimeError("out of order")

    monkeypatch.setattr(owner, method, fail)
    result = run("train", *tiny, "logger=wandb", "trainer.max_steps=3", "trainer.log_every_n_steps=1", "run_dir=run")
    assert result.code == 0 and result.err.count("out of order") == 1
    assert results("run")[0]["metrics"]["train/steps"] == 3
