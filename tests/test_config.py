import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from omegaconf import OmegaConf
from support import ROOT, TRAIN, ended, refusal, results, run, spawn, started

from wicexp.jobs import train_config
from wicexp.runs.building import known_keys
from wicexp.runs.compose import CONF
from wicexp.runs.config import StudyConfig
from wicexp.runs.settings import flat_settings, flattened

GROUPS = ["data", "model", "task", "logger", "trainer", "experiment", "optimizer", "callbacks"]


@pytest.mark.parametrize(
    "path",
    [path for group in GROUPS for path in sorted((CONF / group).glob("*.yaml")) if path.stem != "suite"],
    ids=lambda path: path.stem,
)
def test_every_value_in_a_config_file_reaches_the_run(path):
    group, written = path.parent.name, OmegaConf.to_container(OmegaConf.load(path))
    written.pop("defaults", None)
    expected = flattened(written if "@package _global_" in path.read_text() else {group: written})
    plain = {key: value for key, value in expected.items() if "${" not in str(value) and "_target_" not in key}
    settings = flat_settings(train_config([f"{group}={path.stem}"]))
    # The entries of these lists get their defaults filled in.
    keys = [key for key in plain if not key.endswith((".downloads", ".published"))]
    assert plain and {key: settings[key] for key in keys}.items() <= plain.items()


@pytest.mark.parametrize(("name", "corpus", "C"), [("", "wikipedia", 0.2), ("_books", "wikipedia_books", 0.02)])
def test_experiments_hold_the_papers_settings(name, corpus, C):
    config = train_config([f"experiment=ansell2019{name}"])
    assert (config.model.cells, config.data.min_count, config.data.max_vocab) == (2048, 300, None)
    assert (config.data.name, config.C, config.task.name) == (corpus, C, "wic")


def test_slurm_asks_for_a_task_and_a_gpu_for_each_device():
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    Path("bin").mkdir()
    for name in ("sbatch", "srun"):
        Path("bin", name).write_text('#!/bin/sh\ncp "$1" submitted\nexit 1\n')
        Path("bin", name).chmod(0o755)
    command = [*TRAIN, "cluster=slurm", "trainer.devices=4", "trainer.num_nodes=2"]
    with started(command, PATH=f"{Path('bin').resolve()}:{os.environ['PATH']}") as process:
        assert ended(process).err.startswith("Error: The cluster did not run the jobs")
    script = Path("submitted").read_text()
    assert all(f"#SBATCH --{line}\n" in script for line in ("nodes=2", "ntasks-per-node=4", "gpus-per-node=4"))


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("trainer.max_step=3", "Did you mean trainer.max_steps?"),
        ("batch_size=3", "Did you mean data.batch_size?"),
        ("+trainer.colour=red", "There is no setting trainer.colour"),
        ("model=bilm", "give one of bilm_char, bilm_joint, bilm_joint_small"),
        ("data.batch_size=many", "data.batch_size is not valid"),
        ("data.batch_size=0", "above 0"),
        ("state=top", "predictor, hidden"),
        ("C=-1", "C=-1 is not valid"),
        ("seed=1,2", "add -m"),
        ("trainer.max_time=10min", "DD:HH:MM:SS"),
        ("trainer.precision=8", "trainer.precision=8"),
        ("data.path=café", "Cannot read the argument data.path=café"),
        ("corpus.txt", "Cannot read the argument corpus.txt"),
    ],
)
def test_wrong_setting_fails_before_any_work(argument, cause):
    assert cause in refusal("train", argument)
    assert not list(Path().iterdir())


def test_evaluate_takes_the_default_model():
    assert "model_dir: ready" in run("evaluate", "--cfg", "job").out


@pytest.mark.parametrize("command", ["train", "evaluate", "sweep", "prepare", "bench"])
def test_help(command):
    result = run(command, "--help")
    assert result.code == 0 and "key=value" in result.out and command in run().out


def test_every_key_is_documented():
    documented = set(re.findall(r"`([\w.]+)`", (ROOT / "docs" / "configuration.md").read_text()))
    keys = {key for key in known_keys(StudyConfig) if not key.endswith(".name")} | {"model.window"}
    assert keys - documented == set()


def test_wheel_trains_in_an_empty_folder(tiny, tmp_path):
    pytest.importorskip("build")
    for name in ("wicexp", "conf"):
        shutil.copytree(ROOT / name, f"source/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    spawn([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir=dist", "source"])
    with zipfile.ZipFile(next(Path("dist").iterdir())) as wheel:
        wheel.extractall("site")
    sources = {path.relative_to("source") for path in Path("source/wicexp").rglob("*.*")}
    assert sources <= {path.relative_to("site") for path in Path("site").rglob("*")}
    script = "import sys, wicexp.commands.main as m; assert '/site/' in m.__file__; m.main(sys.argv[1:])"
    arguments = ["train", *tiny, "task=auto", "trainer.max_steps=2", "run_dir=run"]
    spawn([sys.executable, "-c", script, *arguments], PYTHONPATH=str(tmp_path / "site"))
    assert len(results("run")) == 7
