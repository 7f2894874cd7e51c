"""The plain version of everything fast: one sentence at a time, one step at a time, in float64."""

import torch

from wicexp.data.text.vocabulary import END, START, UNK


def lstm(module, inputs):
    weights = {name.removesuffix("_l0"): value.double() for name, value in module.named_parameters()}
    output = inputs.new_zeros(module.input_size)
    cell = inputs.new_zeros(module.hidden_size)
    outputs = []
    for value in inputs:
        gates = weights["weight_ih"] @ value + weights["weight_hh"] @ output + weights["bias_ih"] + weights["bias_hh"]
        enter, forget, candidate, leave = gates.chunk(4)
        cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
        output = leave.sigmoid() * cell.tanh()
        output = weights["weight_hr"] @ output if "weight_hr" in weights else output
        outputs.append(output)
    return torch.stack(outputs)


def states(network, words):
    """A two-layer network's states for one sentence, as the paper defines them."""
    embedded = network.embedding.double()[[START, *words, END]]
    first, second = network.layers
    forward_1 = lstm(first.forwards, embedded)
    forward_2 = lstm(second.forwards, forward_1 + embedded)
    backward_1 = lstm(first.backwards, embedded.flip(0)).flip(0)
    backward_2 = lstm(second.backwards, (backward_1 + embedded).flip(0)).flip(0)
    return {
        "predictor": torch.cat([forward_2[:-2], backward_2[2:]], dim=1),
        "hidden": torch.cat([forward_1, backward_1], dim=1)[1:-1],
    }


def loss(network, sentences, negatives=None, log_probs=None):
    """The summed loss: over all classes or, given `negatives`, over the target and those that differ from it."""
    total = 0
    softmax = network.softmax
    if softmax is None:
        softmax = network.embedding[UNK:].repeat(1, 2 if network.is_joint else 1)
    softmax = softmax.double()
    for words in sentences:
        for word, state in zip(words, states(network, words)["predictor"], strict=True):
            for view in [state] if network.is_joint else state.chunk(2):
                logits = softmax @ view + network.bias.double()[:, 0]
                target = word - UNK
                if negatives is None:
                    total = total - logits.log_softmax(0)[target]
                else:
                    candidates = [target, *(other for other in negatives if other != target)]
                    total = total - (logits - log_probs)[candidates].log_softmax(0)[0]
    return total
