"""The step that a GPU replays as a CUDA graph, run on a CPU without the capture and the replay."""

import copy

import pytest
import torch
from support.running import prepared, results, run, same_weights, succeed, weights
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

import wicexp
from wicexp.models.bilm.cuda_graph import GraphedStep
from wicexp.models.bilm.optimizer import TableAdam
from wicexp.models.pretraining.batches import add_fixed_shapes


@pytest.mark.parametrize("model", [[], ["model.tied=false", "model.objective=separate", "model.dense=32"]])
def test_padded_steps_give_the_weights_of_the_usual_ones(tiny, model):
    for kernel in ("torch", "graph"):
        arguments = [f"trainer.kernel={kernel}", "trainer.precision=32", "trainer.max_steps=6", "data.max_length=31"]
        succeed("train", *tiny, *model, *arguments, "trainer.gradient_clip_val=0.1", f"run_dir={kernel}")
    torch.testing.assert_close(weights("graph"), weights("torch"), atol=3e-4, rtol=0)
    name = "valid/perplexity" if model else "valid/pseudo_perplexity"
    graph, plain = (results(kernel)[0]["metrics"][name] for kernel in ("graph", "torch"))
    assert graph == pytest.approx(plain, rel=1e-4)
    assert not same_weights("graph", "torch")


def test_a_run_resumes_exactly(tiny, interrupt_at):
    arguments = ["train", *tiny, "trainer.kernel=graph", "trainer.max_steps=6"]
    succeed(*arguments, "run_dir=whole")
    interrupt_at(3)
    assert run(*arguments, "run_dir=run").code == 143
    succeed(*arguments, "run_dir=run")
    assert same_weights("run", "whole")


def test_what_a_graph_cannot_hold_takes_the_usual_step(tiny):
    result = succeed("train", *tiny, "trainer.kernel=graph", "model.dropout=0.1", "trainer.max_steps=1")
    assert "cannot be used with dropout" in result.err


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.calls.append((str(func), tree_map(lambda x: x.shape if torch.is_tensor(x) else x, (args, kwargs))))
        return func(*args, **kwargs or {})


def test_two_steps_make_the_same_calls_and_neither_waits_for_a_value(tiny):
    corpus = prepared(*tiny)
    network = wicexp.LanguageModel(corpus, width=8, cells=16).network
    data = wicexp.CorpusDataModule(corpus, 8)
    data.serve(40, None)
    items = [add_fixed_shapes(data.training_batches(step, 0)[0], len(corpus.vocabulary)) for step in range(32)]
    alike = [item for item in items if item.fixed.ids.shape == items[0].fixed.ids.shape]
    other = next(item for item in alike if len(item.batch.words) != len(items[0].batch.words))
    tables = [(table, 0.1) for table in network.tables if table is not None]
    optimizer = TableAdam(list(network.layers.parameters()), 0.01, tables, 0.01)
    step = GraphedStep(network, optimizer, 1.0, torch.bfloat16)
    records = []
    step(items[0].fixed, items[0].negatives)
    before = copy.deepcopy(network.state_dict())
    for item in (items[0], other):
        assert len(set(item.fixed.vocabulary.tolist())) == len(item.fixed.vocabulary)
        with Recorder() as recorder:
            step.step(item.fixed, item.negatives)
        records.append(recorder.calls)
    assert records[0] == records[1]
    assert not any("_local_scalar_dense" in name for name, _ in records[0])
    assert not any(torch.equal(before[name], values) for name, values in network.state_dict().items())
