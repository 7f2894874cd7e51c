"""What `model_dir` may name."""

import pytest

import wicexp
from wicexp.models import store


def test_a_checkpoint_is_named_as_one_and_its_runs_model_folder_is_offered(trained):
    checkpoint = next((trained / "checkpoints").glob("*.ckpt"))
    with pytest.raises(wicexp.WicexpError, match="is a checkpoint") as refusal:
        store.find_model(checkpoint)
    assert str(refusal.value).endswith(str(trained / "model"))


def test_the_checkpoint_of_an_unfinished_run_says_to_finish_it(tmp_path):
    checkpoint = tmp_path / "step-000000002.ckpt"
    checkpoint.write_bytes(b"")
    assert store.is_model(str(checkpoint))
    with pytest.raises(wicexp.WicexpError, match=r"is a checkpoint.*Repeat the training command"):
        store.find_model(checkpoint)


def test_a_config_dir_that_does_not_exist_is_named():
    with pytest.raises(wicexp.WicexpError, match="absent: no such folder"):
        wicexp.load("anything", config_dir="absent")
