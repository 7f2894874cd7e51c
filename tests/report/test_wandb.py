"""Logging runs to W&B."""

import csv
import json
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import wandb
from support.offline_runs import offline_runs
from support.running import EXAMPLES, ROOT, TRAIN, refusal, results, run, spawn, succeed
from support.wandb_server import wandb_server

from wicexp.report.tracking import wandb_run
from wicexp.report.tracking.base import RunDescription
from wicexp.report.tracking.loggers import new_run_log
from wicexp.report.tracking.wandb_run import LoggerConfig, choose_mode

KEY = "a" * 40


@pytest.fixture(scope="module")
def logged(trained, tiny, tmp_path_factory):
    """A training run that was extended, a multirun and a sweep, none of them logged in."""
    folder = tmp_path_factory.mktemp("logged")
    training = [
        *tiny,
        "logger=wandb",
        "model.objective=separate",
        "trainer.log_every_n_steps=2",
        f"run_dir={folder}/train",
    ]
    assert run("train", *training, "trainer.max_steps=4").code == 0
    assert run("train", *training, "trainer.max_steps=8", "logger.log_model=true").code == 0
    scoring = [f"model_dir={trained}", "task=sample_pairs", "report=false", "similarity=weighted"]
    result = run("evaluate", "-m", *scoring, "state=hidden,predictor", f"run_dir={folder}/grid")
    assert result.code == 0
    assert "Warning" not in result.err
    assert run("sweep", *scoring, "state=hidden", "C=[1,2]", f"run_dir={folder}/study").code == 0
    return folder


def test_each_job_is_a_run_with_plain_columns_in_its_sweeps_group(logged):
    runs = [logged_run for job in (0, 1) for logged_run in offline_runs(logged / f"grid/{job}")]
    assert len({logged_run.info.run_id for logged_run in runs}) == 2
    assert {logged_run.info.run_group for logged_run in runs} == {"grid"}
    for job, logged_run in enumerate(runs):
        (record,) = results(logged / f"grid/{job}")
        columns = record["params"] | {"model_name": "bilm_joint_small", "seed": 0, "model_seed": 0}
        assert columns.items() <= logged_run.config.items()
        assert record["metrics"].items() <= logged_run.summary.items()
        row, *baselines = logged_run.table("results")
        assert row == {"task": "sample_pairs", "chosen": True, "control": None, **record["params"], **record["metrics"]}
        assert [baseline["control"] for baseline in baselines] == ["majority class", "word overlap"]
        right = [row["same"] == row["label"] for row in logged_run.table("predictions")]
        assert sum(right) / 60 == logged_run.summary["dev/accuracy"]
    assert "sample_pairs/hidden_weighted" in "".join(runs[0].summary)
    assert "hidden" not in "".join(runs[1].summary)


def test_each_cell_of_a_study_is_a_run(logged):
    cells = {
        logged_run.config["C"]: logged_run
        for logged_run in offline_runs(logged / "study")
        if logged_run.info.job_type == "cell" and not logged_run.config["control"]
    }
    expected = {row["params"]["C"]: row["metrics"]["dev/accuracy"] for row in results(logged / "study")}
    assert {C: logged_run.summary["dev/accuracy"] for C, logged_run in cells.items()} == expected
    assert len(expected) == 2
    assert {logged_run.info.run_group for logged_run in cells.values()} == {"study"}


def test_a_resumed_job_continues_its_run_and_can_log_its_model(logged):
    runs = offline_runs(logged / "train")
    assert {logged_run.info.run_id for logged_run in runs} == {
        json.loads((logged / "train/run.json").read_text())["id"]
    }
    curve = {row["step"]: row["train/loss"] for logged_run in runs for row in logged_run.history if "train/loss" in row}
    local = csv.DictReader((logged / "train/metrics.csv").read_text().splitlines())
    assert curve == pytest.approx(
        {int(row["step"]): float(row["train/loss"]) for row in local if row["train/loss"]}, rel=1e-4
    )
    assert list(curve) == [2, 4, 6, 8]
    (model,) = [artifact for logged_run in runs for artifact in logged_run.artifacts if artifact.type == "model"]
    assert {entry.path for entry in model.manifest.contents} == {
        path.name for path in (logged / "train/model").iterdir()
    }


@pytest.mark.slow
def test_two_ranks_log_one_run_without_a_prompt_or_a_warning(tiny):
    result = spawn([*TRAIN, *tiny, "logger=wandb", "trainer.max_steps=3", "trainer.devices=2", "run_dir=run"])
    assert "warn" not in result.err.lower()
    assert "wandb:" not in result.err
    (only,) = offline_runs("run")
    assert {"train/loss", "valid/pseudo_perplexity"} <= only.logged


def test_the_dashboard_needs_a_login():
    assert "not logged in" in refusal("dashboard")


@pytest.fixture
def fresh_wandb(monkeypatch):
    """W&B reads its settings and its key once for each process."""
    wandb.teardown()
    monkeypatch.setenv("NETRC", "netrc")
    yield
    wandb.teardown()


@contextmanager
def stand_in(monkeypatch, *, is_up=True):
    """Once W&B has a key it contacts its server, so a test that gives it one needs this server on loopback."""
    with wandb_server(is_up) as (url, received):
        for name in ("WANDB_BASE_URL", "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"):
            monkeypatch.setenv(name, url)
        yield urlsplit(url).netloc, received
        wandb.teardown()


@pytest.mark.parametrize(
    ("environment", "netrc_has_the_server", "setting", "mode"),
    [
        ({}, False, "auto", "offline"),
        ({}, False, "online", "offline"),
        ({}, True, "auto", "online"),
        ({"WANDB_API_KEY": KEY}, False, "auto", "online"),
        ({"WANDB_API_KEY": KEY}, False, "offline", "offline"),
        ({"WANDB_API_KEY": KEY, "WANDB_MODE": "offline"}, False, "auto", "offline"),
    ],
)
def test_online_only_when_logged_in(monkeypatch, fresh_wandb, environment, netrc_has_the_server, setting, mode):
    with stand_in(monkeypatch) as (host, _):
        Path("netrc").write_text(f"machine {host if netrc_has_the_server else 'other'} login user password {KEY}")
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        assert choose_mode(LoggerConfig(mode=setting)) == mode


@pytest.mark.parametrize("mode", ["offline", "disabled"])
def test_the_settings_file_is_obeyed(monkeypatch, fresh_wandb, mode):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    Path("wandb").mkdir()
    Path("wandb/settings").write_text(f"[default]\nmode = {mode}\n")
    with stand_in(monkeypatch):
        assert choose_mode(LoggerConfig()) == mode
        assert choose_mode(LoggerConfig(mode="online")) == "online"


def evaluate_logged_in(trained, host):
    Path("netrc").write_text(f"machine {host} login user password {KEY}")
    scoring = ["task=sample_pairs", "state=hidden", "similarity=dot", "report=false"]
    return succeed("evaluate", f"model_dir={trained}", *scoring, "run_dir=run")


def test_a_run_goes_to_the_server(trained, monkeypatch, fresh_wandb):
    with stand_in(monkeypatch) as (host, received):
        evaluate_logged_in(trained, host)
    assert "dev/accuracy" in "".join(received)
    assert not offline_runs("run")


@pytest.mark.slow
def test_a_run_logs_offline_where_the_server_is_down(trained, monkeypatch, fresh_wandb):
    monkeypatch.setattr(wandb_run, "INIT_TIMEOUT", 1)
    with stand_in(monkeypatch, is_up=False) as (host, _):
        result = evaluate_logged_in(trained, host)
    assert "logs offline" in result.err
    assert "dev/accuracy" in offline_runs("run")[0].summary


def test_the_experiment_is_the_live_run_until_wandb_fails(monkeypatch):
    with new_run_log(LoggerConfig(mode="offline"), Path("run")) as run_log:
        assert run_log.experiment is None
        Path("run").mkdir()
        run_log.start(RunDescription(id="mine", command="train", nested_settings={}, flat_settings={}))
        run_log.experiment.log({"my metric": 1})
        monkeypatch.setattr(wandb.Run, "log", lambda *arguments: 1 / 0)
        run_log.log_step(1, {"train/loss": 1.0})
        assert run_log.experiment is None
    assert "my metric" in offline_runs("run")[0].logged


def test_under_a_sweeps_agent_a_study_is_the_agents_one_run(trained, monkeypatch, fresh_wandb):
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    monkeypatch.setenv("WANDB_RUN_ID", "theirs")
    succeed("sweep", f"model_dir={trained}", "task=sample_pairs", "similarity=dot", "report=false", "run_dir=run")
    assert [logged_run.info.run_id for logged_run in offline_runs("run")] == ["theirs"]


@pytest.mark.parametrize(("owner", "method"), [(wandb, "init"), (wandb.Run, "log"), (wandb, "Table")])
def test_a_wandb_failure_costs_no_result(tiny, monkeypatch, owner, method):
    def fail(*arguments, **named):
        raise RuntimeError("out of order")

    monkeypatch.setattr(owner, method, fail)
    result = run("train", *tiny, "logger=wandb", "trainer.max_steps=3", "trainer.log_every_n_steps=1", "run_dir=run")
    assert result.code == 0
    assert result.err.count("out of order") == 1
    assert results("run")[0]["metrics"]["train/steps"] == 3


def test_each_task_of_an_outside_encoder_is_logged_by_its_main_metric():
    encoder = ["--config-dir", EXAMPLES / "ratings", "model_dir=py:examples.my_idea.Neighbours", "similarity=cosine"]
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT)
        succeed("evaluate", *encoder, "task=[ratings,sample_pairs]", "report=false", "run_dir=run")
    (logged_run,) = offline_runs("run")
    rated, paired = results("run")
    assert (logged_run.config["main_metric"], logged_run.config["model_name"]) == ("spearman", "Neighbours")
    assert logged_run.summary["test/spearman"] == rated["metrics"]["test/spearman"]
    assert logged_run.summary["sample_pairs/dev/accuracy"] == paired["metrics"]["dev/accuracy"]
    assert "table/first_task/test/spearman" in logged_run.summary
    assert "table/first_task/test/spearman" in run("dashboard", "--dry-run", "--metric", "spearman").out
