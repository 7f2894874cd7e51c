"""The network as one would first write it, to compare speed with."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from wicexp.data.text.vocabulary import END, PAD, START
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.elmo.network import SENTENCE_END, SENTENCE_START, Elmo


def padded(examples: list[list[int]]) -> Tensor:
    return pad_sequence([torch.tensor([START, *words, END]) for words in examples], True, PAD)


def plain_elmo(network: Elmo, sentences: list[tuple[str, ...]]) -> Tensor:
    """The top layer of a padded batch, as (2, steps, batch, width). Each token is spelled in all its 50 characters."""
    marked = [[[SENTENCE_START], *(word.encode() for word in words), [SENTENCE_END]] for words in sentences]
    spelled: list[Any] = [word for words in marked for word in words]
    vectors = network.word_vectors(spelled, is_trimmed=False).split(list(map(len, marked)))
    outputs = torch.stack([pad_sequence(list(vectors)), pad_sequence([rows.flip(0) for rows in vectors])])
    for number, layer in enumerate(network.layers):
        outputs = layer(outputs, None, False) + (outputs if number and network.shape.skip_connections else 0)
    return outputs


class PlainBiLM(nn.Module):
    def __init__(self, model: BiLMConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, model.width)
        projection = model.width * (model.cells > model.width)
        self.lstms = nn.ModuleList(
            nn.LSTM(model.width, model.cells, proj_size=projection, batch_first=True) for _ in range(2 * model.layers)
        )
        self.is_joint, self.is_tied = model.objective == "joint", model.tied
        self.output = nn.Linear(model.width * (1 + (self.is_joint and not self.is_tied)), vocabulary_size)
        if self.is_tied:
            self.embedding.weight = self.output.weight

    def forward(self, ids: Tensor) -> Tensor:
        """Predictor states for padded (batch, length) ids."""
        steps = torch.arange(ids.shape[1], device=ids.device)
        mirrored = (ids != PAD).sum(1, keepdim=True) - 1 - steps
        mirrored = torch.where(mirrored >= 0, mirrored, steps)
        ahead, behind = self._read(ids, 0), self._read(ids.gather(1, mirrored), 1)
        behind = behind.gather(1, mirrored[..., None].expand_as(behind))
        return torch.cat([ahead[:, :-2], behind[:, 2:]], dim=2)

    def loss(self, ids: Tensor, sample: Tensor | None, log_probs: Tensor) -> Tensor:
        """Through the full softmax, or against `sample`."""
        targets = ids[:, 1:-1]
        states, targets = self(ids)[targets > END], targets[targets > END]
        if not self.is_joint:
            states, targets = states.view(2 * len(targets), -1), targets.repeat_interleave(2)
        elif self.is_tied:
            states = states.view(len(states), 2, -1).sum(1)
        if sample is None:
            return functional.cross_entropy(self.output(states), targets)
        weight, offsets = self.output.weight, self.output.bias - log_probs
        right = (states * weight[targets]).sum(1) + offsets[targets]
        wrong = functional.linear(states, weight[sample], offsets[sample]).masked_fill(targets[:, None] == sample, -1e4)
        return functional.cross_entropy(torch.cat([right[:, None], wrong], dim=1), torch.zeros_like(targets))

    def _read(self, ids: Tensor, direction: int) -> Tensor:
        inputs = outputs = self.embedding(ids)
        for lstm in list(self.lstms)[direction::2]:
            outputs = lstm(inputs)[0]
            inputs = inputs + outputs
        return outputs
