"""Composing a config from its files and overrides."""

import os
import re
from pathlib import Path

import pytest
from omegaconf import OmegaConf
from support.running import QUIET, TRAIN, ended, started, succeed

import wicexp
from wicexp.config.compose import CONF
from wicexp.config.identity import flat_settings, flatten_settings
from wicexp.config.job import compose_job
from wicexp.config.schema import EvaluateConfig, SweepConfig, TrainConfig
from wicexp.data.paths import default_cache_folder
from wicexp.errors import WicexpError

GROUPS = ["data", "model", "task", "logger", "trainer", "experiment", "optimizer", "callbacks"]
SWEEP_GRID = [0.002, 0.02, 0.2, 2, 20]
FILES = [path for group in GROUPS for path in sorted((CONF / group).glob("*.yaml"))]


def train_config(*overrides, **settings):
    return compose_job(TrainConfig, overrides, settings)


@pytest.mark.parametrize("path", [path for path in FILES if path.stem != "suite"], ids=lambda path: path.stem)
def test_every_value_in_a_config_file_reaches_the_run(path):
    group = path.parent.name
    written = OmegaConf.to_container(OmegaConf.load(path))
    written.pop("defaults", None)
    if "@package _global_" not in path.read_text():
        written = {group: written}
    # The entries of downloads and published get their defaults filled in.
    expected = {
        key: value
        for key, value in flatten_settings(written).items()
        if "${" not in str(value) and not key.endswith(("_target_", ".downloads", ".published"))
    }
    if group == "trainer":  # The default model resolves these two from `auto`.
        expected |= {"trainer.gradient_clip_val": 1.0, "trainer.val_check_interval": 2000}
    settings = flat_settings(train_config(f"{group}={path.stem}"))
    assert expected
    assert {key: settings.get(key) for key in expected} == expected


def test_no_config_file_names_a_private_import_path():
    targets = [target for path in CONF.rglob("*.yaml") for target in re.findall(r"_target_: (\S+)", path.read_text())]
    own_paths = {target.removeprefix("wicexp.") for target in targets if target.startswith("wicexp.")}
    assert own_paths
    assert own_paths <= set(wicexp.__all__)


def test_a_file_that_was_copied_from_an_earlier_release_still_works():
    Path("model").mkdir()
    Path("model/mine.yaml").write_text("_target_: wicexp.training.word2vec.settings.Word2VecConfig\nwindow: 2\n")
    model = train_config("model=mine", config_dir=".").model
    assert (model.name, model.objective, model.window) == ("mine", "skipgram", 2)


def test_a_bilm_without_sizes_has_those_of_the_default_model():
    bare = train_config(model={"_target_": "models:bilm"}).model
    default = train_config().model
    for size in ("width", "cells", "layers", "negatives"):
        assert getattr(bare, size) == getattr(default, size)


def test_a_bilm_without_a_learning_rate_for_its_embeddings_is_refused():
    Path("model").mkdir()
    Path("model/mine.yaml").write_text("_target_: models:bilm\n")
    with pytest.raises(WicexpError, match=r"optimizer\.embedding_lr is needed"):
        train_config("model=mine", config_dir=".")


@pytest.mark.parametrize(("name", "corpus", "C"), [("", "wikipedia", 0.2), ("_books", "wikipedia_books", 0.02)])
def test_experiments_hold_the_papers_settings(name, corpus, C):
    config = train_config(f"experiment=ansell2019{name}")
    assert (config.model.cells, config.data.min_count, config.data.max_vocab) == (2048, 300, None)
    assert (config.data.name, config.C, config.tasks[0].name) == (corpus, C, "wic")


def test_building_a_config_leaves_the_default_cache_alone():
    default_cache = train_config().paths.cache_folder
    config = train_config("cache_dir=elsewhere")
    assert config.paths.cache_folder == Path("elsewhere")
    assert train_config().paths.cache_folder == default_cache


def test_cache_dir_is_the_default_cache_only_during_the_job():
    before = default_cache_folder()
    with pytest.raises(KeyError), train_config("cache_dir=elsewhere").cache_as_default():
        assert default_cache_folder() == Path("elsewhere")
        raise KeyError
    assert default_cache_folder() == before


def test_code_without_a_config_follows_cache_dir_during_a_job():
    seen = set()

    class Observer(wicexp.Encoder):
        def encode(self, words):
            seen.add(default_cache_folder())
            return [[len(word), 1] for word in words]

    wicexp.evaluate(Observer(), "sample_pairs", *QUIET, similarity="dot", cache_dir="elsewhere", run_dir="run")
    assert seen == {Path("elsewhere")}


@pytest.mark.slow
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
    assert compose_job(EvaluateConfig, [], {}).model_dir == "ready"


def test_cfg_job_shows_the_settings_without_running():
    assert "seed: 7" in succeed("evaluate", "seed=7", "--cfg", "job").out
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("overrides", "C", "seeds"),
    [([], SWEEP_GRID, None), (["experiment=ansell2019_books"], 0.02, None), (["experiment=mine"], SWEEP_GRID, [1, 2])],
)
def test_an_experiments_values_win_over_the_sweeps(overrides, C, seeds):
    Path("experiment").mkdir()
    Path("experiment/mine.yaml").write_text("# @package _global_\nseeds: [1, 2]\n")
    config = compose_job(SweepConfig, overrides, {"config_dir": "."})
    assert (config.evaluation.C, config.seeds) == (C, seeds)


def test_a_sweep_refuses_a_state_that_its_models_will_lack_before_it_trains_them():
    with pytest.raises(WicexpError, match="a layer up to layer2"):
        compose_job(SweepConfig, ["state=layer3"], {})
