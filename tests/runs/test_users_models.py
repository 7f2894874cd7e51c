"""Jobs find the code of a user's own model through config_dir."""

import sys
from pathlib import Path

import pytest
from pytorch_lightning import LightningModule
from support.running import QUIET, succeed

import wicexp

SOURCE = """
import torch, wicexp
from pytorch_lightning import LightningModule

class Table(LightningModule):
    def __init__(self, corpus):
        super().__init__()
        self.vocabulary = corpus.vocabulary
        self.vectors = torch.nn.Embedding(len(corpus.vocabulary), 4)

    def training_step(self, item):
        return self.vectors.weight.square().mean()

    def encoder(self):
        return TableEncoder(self)

class TableEncoder(wicexp.Encoder):
    def __init__(self, module):
        self.module = module

    def encode(self, words):
        return self.module.vectors(torch.tensor(self.module.vocabulary.encode(words))).detach()
"""


@pytest.fixture
def training(my_module, corpus_folder):
    """The overrides that train the model in the folder `idea`."""
    Path("idea/model").mkdir(parents=True)
    Path("idea/table_model.py").write_text(SOURCE)
    Path("idea/model/table.yaml").write_text("_target_: table_model.Table\n")
    corpus = ["data=text", f"data.path={corpus_folder}", "data.min_count=1"]
    yield ["model=table", *corpus, "trainer.max_steps=1", "task=none", *QUIET]
    sys.modules.pop("table_model", None)


def test_a_finished_runs_model_opens_after_a_job_without_its_config_dir(training, tiny):
    wicexp.train(*training, config_dir="idea", run_dir="run")
    repeated = wicexp.train(*training, config_dir="idea", run_dir="run")
    wicexp.prepare(*tiny)
    assert repeated.had_finished
    assert repeated.model.embed(["A bank."])[0].shape == (3, 4)


def test_prepare_keeps_the_vocabulary_of_the_model_that_training_would_start_from(training):
    wicexp.train(*training, config_dir="idea", run_dir="run")
    vocabulary = wicexp.prepare(*training, config_dir="idea").vocabulary
    Path("other.txt").write_text("Zebras graze near the bank of the river.\n" * 50)
    corpus = wicexp.prepare(*training, "data.path=other.txt", config_dir="idea", model_dir="run/model")
    assert corpus.vocabulary.tokens == vocabulary.tokens


@pytest.mark.slow
def test_a_job_in_a_process_of_its_own_saves_the_model(training):
    succeed("train", "-m", "--config-dir", "idea", *training, "run_dir=grid")
    assert wicexp.evaluate("grid/0/model", "sample_pairs", "similarity=dot", *QUIET, config_dir="idea").records


class Narrow(LightningModule):
    def __init__(self, corpus, width=1):
        super().__init__()
        raise Built(width)

    def training_step(self, item):
        raise NotImplementedError

    def encoder(self):
        raise NotImplementedError


class Forwarding(Narrow):
    def __init__(self, corpus, **kwargs):
        super().__init__(corpus, **kwargs)


class Built(Exception):
    """Ends a job once its model has been built, and carries the model's width."""


@pytest.mark.parametrize("model", [Narrow, Forwarding])
def test_an_override_reaches_the_constructor_of_a_class_that_is_passed_as_the_model(tiny, model):
    data = [override for override in tiny if override.startswith("data")]
    with pytest.raises(Built) as built:
        wicexp.train(*data, *QUIET, "model.width=6", model=model, task="none")
    assert built.value.args == (6,)
