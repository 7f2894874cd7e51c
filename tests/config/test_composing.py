"""Composing a config from its files and overrides."""

import os
from pathlib import Path

import pytest
from omegaconf import OmegaConf
from support.running import TRAIN, ended, run, started

from wicexp.config.compose import CONF
from wicexp.config.identity import flat_settings, flattened
from wicexp.runs.jobs import train_config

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
    assert plain and {key: settings.get(key) for key in keys}.items() <= plain.items()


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


def test_evaluate_takes_the_default_model():
    assert "model_dir: ready" in run("evaluate", "--cfg", "job").out


def test_an_experiments_values_win_over_the_sweeps():
    Path("experiment").mkdir()
    Path("experiment/mine.yaml").write_text("# @package _global_\nseeds: [1, 2]\n")
    shown = [
        run("sweep", "--config-dir", ".", *extra, "--cfg", "job").out
        for extra in ([], ["experiment=ansell2019_books"], ["experiment=mine"])
    ]
    assert [(values.C, values.seeds) for values in map(OmegaConf.create, shown)] == [
        (grid := [0.002, 0.02, 0.2, 2, 20], None),
        (0.02, None),
        (grid, [1, 2]),
    ]
