"""The fast step on a CPU, where recordings of its operations stand in for the CUDA graphs."""

import pytest
import torch
from pytorch_lightning import Callback
from support.replaying import record_graphs
from support.running import column, prepared, run, same_weights, succeed, weights
from torch.utils._python_dispatch import TorchDispatchMode

import wicexp
from wicexp.models.bilm.fast.padding import pad_batch, pad_vocabulary
from wicexp.models.bilm.lightning_module import LanguageModel

SHORT = ["trainer.precision=32", "trainer.max_steps=6", "data.max_length=15", "trainer.log_every_n_steps=1"]
CHARACTERS = [
    "model=bilm_char",
    "model.filter_widths=[2,5]",
    "model.filters=[16]",
    "model.characters=9",
    "model.dense=32",
]
VARIANTS = {
    "tied": [],
    "separate": ["model.tied=false", "model.objective=separate", "model.dense=32", "model.dropout=0.2"],
    "accumulated": ["trainer.accumulate_grad_batches=3", "model.dropout=0.2"],
    "characters": CHARACTERS,
    "ELMo's recipe": [*CHARACTERS, "optimizer.name=sgd", "optimizer.lr=1", "model.dropout=0.15"],
    "full softmax": ["model=bilm_joint", "model.softmax=paper", "trainer.gradient_clip_val=0"],
}


@pytest.fixture
def recordings(monkeypatch):
    return record_graphs(monkeypatch)


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_replayed_steps_give_the_losses_and_weights_of_the_plain_ones(tiny, recordings, variant):
    for kernel in ("torch", "graph"):
        arguments = [*SHORT, "trainer.gradient_clip_val=0.1", "trainer.limit_val_batches=0", *variant]
        succeed("train", *tiny, *arguments, f"trainer.kernel={kernel}", f"run_dir={kernel}")
    assert sum(recording.replays for recording in recordings) >= 8
    assert column("graph", "train/loss") == pytest.approx(column("torch", "train/loss"), rel=1e-5)
    torch.testing.assert_close(weights("graph"), weights("torch"), atol=3e-4, rtol=0)


def test_a_run_resumes_exactly(tiny, recordings, interrupt_at):
    arguments = ["train", *tiny, *SHORT, *CHARACTERS, *VARIANTS["accumulated"], "trainer.limit_val_batches=0"]
    succeed(*arguments, "trainer.kernel=graph", "run_dir=whole")
    interrupt_at(3)
    assert run(*arguments, "trainer.kernel=graph", "run_dir=run").code == 143
    succeed(*arguments, "run_dir=run")  # A resumed run keeps its kernel.
    assert recordings
    assert same_weights("run", "whole")


def test_a_validation_that_moves_the_weights_needs_no_new_capture(tiny, recordings, monkeypatch):
    arguments = ["train", *tiny, *SHORT, "trainer.kernel=graph", "trainer.limit_val_batches=1"]
    succeed(*arguments, "run_dir=still")
    captures = len(recordings)

    def move_weights(module):
        for parameter in module.parameters():
            parameter.data = parameter.data.clone()

    monkeypatch.setattr(LanguageModel, "on_validation_end", move_weights)
    succeed(*arguments, "trainer.val_check_interval=2", "run_dir=moved")
    assert len(recordings) == 2 * captures
    assert same_weights("moved", "still")


def test_even_long_examples_have_few_shapes(tiny):
    corpus = prepared(*tiny, "data.max_length=250")
    data = wicexp.CorpusDataModule(corpus, batch_size=2)
    data.serve(40, None)
    items = [data.training_batches(step, 0)[0] for step in range(100)]
    assert len({item.batch.ids.shape for item in items}) > 25
    assert len({(pad_batch(item, 32).ids.shape, pad_vocabulary(item).ids.shape) for item in items}) <= 16


class ValueReads(TorchDispatchMode):
    """Counts the operations that would make the host wait for a GPU."""

    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.count += "_local_scalar_dense" in str(operation)
        return operation(*arguments, **options or {})


@pytest.mark.parametrize("callbacks", [[], [Callback()]], ids=["as typed", "with a callback"])
def test_the_host_reads_no_value_between_two_reports(tiny, recordings, monkeypatch, callbacks):
    reads = ValueReads()
    counts = []
    monkeypatch.setattr(LanguageModel, "on_train_batch_end", lambda *_: counts.append(reads.count))
    quiet = ["trainer.log_every_n_steps=20", "trainer.limit_val_batches=0"]
    with reads:
        wicexp.train(*tiny, *SHORT, *quiet, "trainer.kernel=graph", callbacks=callbacks)
    assert counts[0] == counts[4] < reads.count


class GradientNorms(Callback):
    def __init__(self):
        self.norms = []

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.norms.append(module.network.layers[0].forwards.weight_hh_l0.grad.norm())


def test_a_callback_that_reads_gradients_gets_the_plain_step(tiny, recordings):
    callback = GradientNorms()
    wicexp.train(*tiny, *SHORT, "trainer.limit_val_batches=0", "trainer.kernel=graph", callbacks=[callback])
    assert len(callback.norms) == 6
    assert not recordings


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("trainer.precision=16", "the precision 16-mixed"),
        ("+optimizer._target_=torch.optim.AdamW", "an optimiser of your own"),
        ("trainer.detect_anomaly=true", "trainer.detect_anomaly"),
    ],
)
@pytest.mark.filterwarnings("ignore:Anomaly Detection")
def test_what_the_fast_step_cannot_do_takes_the_plain_step_and_says_why(tiny, recordings, setting, reason):
    arguments = [*SHORT, "trainer.max_steps=1", "trainer.limit_val_batches=0", "trainer.kernel=graph", setting]
    assert f"cannot be used with {reason}." in succeed("train", *tiny, *arguments).err
    assert not recordings
