"""The step that a GPU replays as a CUDA graph. All but the capture and the replay runs here on a CPU."""

import copy
import sys

import pytest
import reference
import torch
from support import ROOT, prepared, results, run, same_weights, spawn, succeed, weights
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

import wicexp
from wicexp.nn.lstm import TwoLstms
from wicexp.training.bilm.graph import GraphedStep
from wicexp.training.optimizer import TableAdam


@pytest.mark.parametrize("cells", [3, 5])
def test_the_stacked_layer_matches_the_reference(cells):
    torch.manual_seed(0)
    layer, inputs = TwoLstms(3, cells).double(), torch.randn(2, 4, 2, 3, dtype=torch.float64, requires_grad=True)
    for parameter in layer.parameters():
        parameter.data.normal_()
    sides = zip((layer.forwards, layer.backwards), inputs, strict=True)
    plain = torch.stack([torch.stack([reference.lstm(lstm, row) for row in x.unbind(1)], 1) for lstm, x in sides])
    ours, probe, leaves = layer.stacked(inputs), torch.randn_like(plain), [inputs, *layer.parameters()]
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(outputs, leaves, probe) for outputs in (ours, plain)))


def test_bf16_gradients_survive_at_a_large_batchs_scale():
    torch.manual_seed(0)
    layer, inputs, found = TwoLstms(16, 32), torch.randn(2, 20, 4, 16), []
    for is_mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
            loss = layer.stacked(inputs).square().mean() / 4096**2
        found.append(torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(layer.parameters()))]).double())
    assert 0 < (found[1] - found[0]).norm() < 0.03 * found[0].norm()


def test_the_fused_cell_matches_the_plain_one():
    pytest.importorskip("triton", reason="needs Triton, which PyTorch's CUDA builds bring")
    spawn([sys.executable, ROOT / "tests" / "fused_cell_check.py"], TRITON_INTERPRET="1")


@pytest.mark.parametrize("model", [[], ["model.tied=false", "model.objective=separate", "model.dense=32"]])
def test_padded_steps_give_the_weights_of_the_usual_ones(tiny, model):
    for kernel in ("torch", "graph"):
        arguments = [f"trainer.kernel={kernel}", "trainer.precision=32", "trainer.max_steps=6", "data.max_length=31"]
        succeed("train", *tiny, *model, *arguments, "trainer.gradient_clip_val=0.1", f"run_dir={kernel}")
    torch.testing.assert_close(weights("graph"), weights("torch"), atol=3e-4, rtol=0)
    name = "valid/perplexity" if model else "valid/pseudo_perplexity"
    graph, plain = (results(kernel)[0]["metrics"][name] for kernel in ("graph", "torch"))
    assert graph == pytest.approx(plain, rel=1e-4) and not same_weights("graph", "torch")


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
    network, data = wicexp.LanguageModel(corpus, width=8, cells=16).network, wicexp.CorpusDataModule(corpus, 8)
    data.serve(40, None)
    items = [data.with_fixed_shapes(data.training_batches(step, 0)[0]) for step in range(32)]
    alike = [item for item in items if item.fixed.ids.shape == items[0].fixed.ids.shape]
    other = next(item for item in alike if len(item.batch.words) != len(items[0].batch.words))
    tables = [(table, 0.1) for table in network.tables if table is not None]
    optimizer = TableAdam(list(network.layers.parameters()), 0.01, tables, 0.01)
    step, records = GraphedStep(network, optimizer, 1.0, torch.bfloat16), []
    step(items[0].fixed, items[0].negatives)
    before = copy.deepcopy(network.state_dict())
    for item in (items[0], other):
        assert len(set(item.fixed.vocabulary.tolist())) == len(item.fixed.vocabulary)
        with Recorder() as recorder:
            step.step(item.fixed, item.negatives)
        records.append(recorder.calls)
    assert records[0] == records[1] and not any("_local_scalar_dense" in name for name, _ in records[0])
    assert not any(torch.equal(before[name], values) for name, values in network.state_dict().items())
