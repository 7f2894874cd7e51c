"""Fixtures that several test files here share."""

import pytest
from support.running import QUIET, succeed


@pytest.fixture(scope="session")
def small(made_up):
    sizes = ["model.width=16", "model.hidden=16", "data.batch_size=16", "model.benchmarks=[usim]"]
    return [*sizes, f"data_dir={made_up}", "task=none", "trainer.accelerator=cpu", "trainer.precision=32", *QUIET]


@pytest.fixture(scope="session")
def tuned(tmp_path_factory, small, bert):
    folder = tmp_path_factory.mktemp("tuned")
    arguments = [f"model_dir={bert}", "model.network_lr=0.01", "optimizer.lr=0.01", "trainer.max_steps=150"]
    succeed("train", "experiment=sense_tune", *small, *arguments, "trainer.val_check_interval=75", f"run_dir={folder}")
    return folder
