"""A run keeps a good checkpoint and never trains from a bad one."""

import errno
from pathlib import Path

import pytest
import torch
from support.damage import damages
from support.running import column, refusal, run, same_weights, succeed
from support.training import train

from wicexp.models.bilm.lightning_module import LanguageModel


def checkpoints(folder):
    return sorted(Path(folder, "checkpoints").iterdir())


def test_a_damaged_checkpoint_is_never_trained_from(tiny):
    command = ["train", *tiny, "checkpoint.keep=1", "run_dir=run"]
    succeed(*command, "trainer.max_steps=1")
    (path,) = Path("run/checkpoints").iterdir()
    for damaged in list(damages(path.read_bytes(), False, 1)):
        path.write_bytes(damaged)
        assert "is damaged" in refusal(*command, "trainer.max_steps=2")


@pytest.fixture(scope="module")
def short_run(tiny):
    return [*tiny, "trainer.max_steps=10", "checkpoint.every_n_steps=2", "trainer.log_every_n_steps=1"]


@pytest.fixture(scope="module")
def uninterrupted(short_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("uninterrupted")
    train(*short_run, f"run_dir={folder}")
    return folder


def cut_in_half(content):
    return content[: len(content) // 2]


def change_four_bytes(content):
    return content[:90_000] + b"\1\2\3\4" + content[90_004:]


@pytest.mark.parametrize("damage", [cut_in_half, change_four_bytes])
def test_damaged_newest_checkpoint_falls_back_to_the_one_before(short_run, uninterrupted, interrupt_at, damage):
    interrupt_at(7)
    assert run("train", *short_run, "run_dir=run").code == 143
    _, newest = checkpoints("run")
    newest.write_bytes(damage(newest.read_bytes()))
    messages = train(*short_run, "run_dir=run").err
    assert f"{newest} is damaged" in messages
    assert "from step 6" in messages
    assert same_weights("run", uninterrupted)
    assert column("run", "train/loss") == column(uninterrupted, "train/loss")


def test_full_disk_stops_the_run_and_keeps_the_last_checkpoint(tiny, monkeypatch):
    arguments = [*tiny, "trainer.max_steps=8", "checkpoint.every_n_steps=2", "run_dir=run"]
    save = torch.save

    def filling(content, file):
        if content["global_step"] > 4:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(content, file)

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", filling)
        message = refusal("train", *arguments)
    assert "No space left" in message
    assert str(checkpoints("run")[-1]) in message
    assert len(checkpoints("run")) == 2
    assert "from step 4" in train(*arguments).err


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tiny, monkeypatch):
    def poison(self, *rest):
        if self.global_step == 4:
            self.network.layers[0].forwards.weight_hh_l0.data[0, 0] = float("nan")

    monkeypatch.setattr(LanguageModel, "on_train_batch_start", poison)
    message = refusal("train", *tiny, "trainer.max_steps=20", "checkpoint.every_n_steps=2", "run_dir=run")
    assert "NaN" in message
    assert "step-000000004.ckpt" in message
    assert not Path("run/model").exists()
    state = torch.load(checkpoints("run")[-1], weights_only=True)["state_dict"]
    assert all(tensor.isfinite().all() for tensor in state.values())
