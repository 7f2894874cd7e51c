"""The running statistics of frozen layers, in fine-tuning and in sense tuning."""

import pytest
import torch
from support.running import ON_SAMPLE, QUIET, succeed

import wicexp

ENCODER = """
def block():
    nn = torch.nn
    return nn.Sequential(nn.Linear(26, 26), nn.BatchNorm1d(26), nn.Tanh(), nn.BatchNorm1d(26, affine=False))


class Normalised(wicexp.Encoder):
    state_widths = {"hidden": 26, "lower": 26}

    def __init__(self):
        torch.manual_seed(0)
        input_norm = torch.nn.BatchNorm1d(26, affine=False)
        self.network = torch.nn.ModuleDict({"input": input_norm, "lower": block(), "upper": block()})

    def run(self, words):
        counts = torch.tensor([[word.count(chr(97 + n)) for n in range(26)] for word in [*words, "pad"]]).float()
        lower = self.network["lower"](self.network["input"](counts + counts.mean(0)))
        return {"lower": lower[:-1], "hidden": self.network["upper"](lower)[:-1]}

    def encode(self, words):
        self.network.eval()
        return self.run(words)

    def tunable(self):
        def vectors(uses, states):
            outputs = [(self.run(words), index) for words, index in uses]
            return {state: torch.stack([output[state][index] for output, index in outputs]) for state in states}

        self.network.train()
        return wicexp.Tunable(self.network, "hidden", vectors, [self.network["lower"], self.network["upper"]])

    def to_folder(self, folder):
        torch.save(self.network.state_dict(), folder / "network.pt")
        return {}

    @classmethod
    def from_folder(cls, folder, config, **options):
        encoder = cls()
        encoder.network.load_state_dict(torch.load(folder / "network.pt", weights_only=True))
        return encoder


wicexp.register("encoders", "normalised", Normalised)
"""
START = "py:mine.Normalised"
# Training goes on after a validation, which switches the modes of all modules.
TUNE = [f"model_dir={START}", "run_dir=run", "trainer.max_steps=3", "trainer.val_check_interval=2"]
LOWER = {"lower.1", "lower.3"}
UPPER = {"upper.1", "upper.3"}


@pytest.fixture(autouse=True)
def _encoder(my_module):
    my_module(ENCODER)


def norms_that_moved():
    before = dict(wicexp.load(START).encoder.network.named_buffers())
    after = dict(wicexp.load("run").encoder.network.named_buffers())
    return {name.rpartition(".")[0] for name in before if not torch.equal(before[name], after[name])}


@pytest.mark.parametrize(("layers", "tuned"), [(1, UPPER), ("all", {"input"} | LOWER | UPPER)])
def test_sense_tuning_updates_running_statistics_only_in_the_tuned_layers(made_up, layers, tuned):
    small = ["model.width=16", "model.hidden=16", "model.definitions=0", "model.benchmarks=[usim]", "task=none"]
    machine = [f"data_dir={made_up}", "trainer.accelerator=cpu", "trainer.precision=32", *QUIET]
    succeed("train", "experiment=sense_tune", *small, *machine, *TUNE, "data.batch_size=16", f"model.layers={layers}")
    assert norms_that_moved() == tuned


def test_fine_tuning_keeps_the_running_statistics_of_layers_above_the_state():
    succeed("train", "experiment=finetune_wic", *ON_SAMPLE, *TUNE, "state=lower")
    assert norms_that_moved() == {"input"} | LOWER
