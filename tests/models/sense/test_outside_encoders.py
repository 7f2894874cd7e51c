"""Tuning an encoder that shares no code with wicexp's own."""

from pathlib import Path

import numpy as np
import pytest
from support.running import ON_SAMPLE, refusal, succeed
from support.sense_tuning import RIVER

import wicexp

ENCODERS = """
class Letters(wicexp.Encoder):
    def __init__(self):
        torch.manual_seed(0)
        self.linear = torch.nn.Linear(26, 8)

    def rows(self, words):
        counts = torch.tensor([[word.count(chr(97 + n)) for n in range(26)] for word in words]).float()
        return self.linear(counts + counts.mean(0)).tanh()

    def encode(self, words):
        return self.rows(words)


class SavedLetters(Letters):
    def to_folder(self, folder):
        torch.save(self.linear.state_dict(), folder / "linear.pt")
        return {}

    @classmethod
    def from_folder(cls, folder, config, **options):
        encoder = cls()
        encoder.linear.load_state_dict(torch.load(folder / "linear.pt", weights_only=True))
        return encoder


class TunableLetters(SavedLetters):
    def tunable(self):
        def vectors(uses, states):
            return {"hidden": torch.stack([self.rows(words)[index] for words, index in uses])}

        return wicexp.Tunable(network=self.linear, default_state="hidden", vectors=vectors, layers=[self.linear])


wicexp.register("encoders", "saved_letters", SavedLetters)
wicexp.register("encoders", "tunable_letters", TunableLetters)
"""


@pytest.fixture(autouse=True)
def _encoders(my_module):
    my_module(ENCODERS)


def hidden(location):
    return wicexp.load(location).embed([RIVER], "hidden")[0]


@pytest.mark.parametrize(("name", "is_tuned"), [("SavedLetters", False), ("TunableLetters", True)])
def test_sense_tuning_saves_an_outside_encoder_and_tunes_it_if_it_can(small, name, is_tuned):
    start = f"py:mine.{name}"
    settings = [*small, "model.network_lr=0.01", "model.definitions=0", "trainer.max_steps=3"]
    succeed("train", "experiment=sense_tune", *settings, f"model_dir={start}", "run_dir=run")
    assert wicexp.load("run").embed([RIVER], "sense")[0].shape == (7, 16)
    assert np.array_equal(hidden("run"), hidden(start)) != is_tuned


def test_fine_tuning_saves_an_outside_encoder():
    start = "py:mine.TunableLetters"
    settings = [*ON_SAMPLE, "state=hidden", "optimizer.lr=0.01", "trainer.max_steps=2"]
    succeed("train", "experiment=finetune_wic", *settings, f"model_dir={start}", "run_dir=run")
    assert not np.array_equal(hidden("run"), hidden(start))


def test_sense_tuning_refuses_an_encoder_that_could_not_be_saved_before_any_work(small):
    assert "to_folder" in refusal("train", "experiment=sense_tune", *small, "model_dir=py:mine.Letters")
    assert not Path("runs").exists()
