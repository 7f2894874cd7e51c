"""A small BiLM, a batch for it, and the comparison with the reference."""

import numpy as np
import torch

from support import reference
from wicexp.models.bilm.network import Architecture, BiLM
from wicexp.nn.batches import make_batch

LENGTHS = [3, 9, 1, 9, 4, 12, 2, 7, 7, 5, 20]
SENTENCES = [np.random.default_rng(seed).integers(3, 150, size).tolist() for seed, size in enumerate(LENGTHS)]
NEGATIVES = 71
TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 0.03, torch.float16: 0.01}
"""For the norm of the error over the norm of the reference, in each state and each parameter's gradient."""


def network(width=64, cells=128, objective="joint", tied=False):
    torch.manual_seed(0)
    model = BiLM(Architecture(150, objective, width, cells, 2, softmax_bias=True, tied=tied))
    for parameter in model.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)
    model.embedding.data *= 10
    return model


def batch(sentences=SENTENCES, read_last=False, device="cpu"):
    made = make_batch(np.concatenate(sentences), list(map(len, sentences)), read_last=read_last)
    return type(made)(*(tensor.to(device) for tensor in made))


def error(value, expected):
    return float((value.detach().cpu() - expected.detach()).norm() / expected.detach().norm())


def assert_matches_reference(model, dtype, is_sampled, device="cpu"):
    log_probs = -torch.rand(147)
    sample = (range(NEGATIVES), log_probs) if is_sampled else ()
    expected_loss = reference.loss(model, SENTENCES, *sample)
    expected = torch.autograd.grad(expected_loss, list(model.parameters()))
    expected_states = [reference.states(model, words) for words in SENTENCES]
    model.to(device)
    with torch.autocast(device, dtype, enabled=dtype != torch.float32):
        loss, _ = model.loss(batch(device=device), None, *((log_probs.to(device), NEGATIVES) if is_sampled else ()))
        states = model(batch(read_last=True, device=device), ["predictor", "hidden"])
    assert error(loss, expected_loss) < TOLERANCES[dtype] / 10
    for name, rows in states.items():
        assert error(rows, torch.cat([states[name] for states in expected_states])) < TOLERANCES[dtype]
    assert max(map(error, torch.autograd.grad(loss, list(model.parameters())), expected)) < TOLERANCES[dtype]
