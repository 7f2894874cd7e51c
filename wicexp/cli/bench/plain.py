"""The network as one would first write it, to compare speed with."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from wicexp.data.text.vocabulary import END, PAD, START
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.elmo.network import SENTENCE_END, SENTENCE_START, Elmo

_MASKED_LOGIT = -1e4


def padded(examples: list[list[int]]) -> Tensor:
    """Put each example between the boundary tokens, and pad them to (batch, length)."""
    rows = [torch.tensor([START, *words, END]) for words in examples]
    return pad_sequence(rows, batch_first=True, padding_value=PAD)


def plain_elmo(network: Elmo, sentences: Sequence[Sequence[str]]) -> Tensor:
    """Return the top layer of a padded batch, as (2, steps, batch, width). Every token is spelled in 50 characters."""
    spellings: list[Sequence[int]] = []
    for words in sentences:
        spellings += [[SENTENCE_START], *(word.encode() for word in words), [SENTENCE_END]]
    lengths = [len(words) + 2 for words in sentences]
    vectors = network.word_vectors(spellings, is_trimmed=False).split(lengths)
    forward_inputs = pad_sequence(list(vectors))
    backward_inputs = pad_sequence([rows.flip(0) for rows in vectors])
    outputs = torch.stack([forward_inputs, backward_inputs])
    for depth, layer in enumerate(network.layers):
        inputs = outputs
        outputs = layer(inputs, lengths=None, native=False)
        if depth > 0 and network.shape.skip_connections:
            outputs = outputs + inputs
    return outputs


class PlainBiLM(nn.Module):
    """The biLM from stock `nn.LSTM` modules on padded batches."""

    def __init__(self, model: BiLMConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.is_joint = model.objective == "joint"
        self.is_tied = model.tied
        self.embedding = nn.Embedding(vocabulary_size, model.width)
        projection_width = model.width if model.cells > model.width else 0
        # The forward and backward LSTMs alternate, from the lowest layer up.
        self.lstms = nn.ModuleList(
            nn.LSTM(model.width, model.cells, proj_size=projection_width, batch_first=True)
            for _ in range(2 * model.layers)
        )
        prediction_width = 2 * model.width if self.is_joint and not self.is_tied else model.width
        self.output = nn.Linear(prediction_width, vocabulary_size)
        if self.is_tied:
            self.embedding.weight = self.output.weight

    def forward(self, ids: Tensor) -> Tensor:
        """Return the (batch, length - 2, 2 * width) predictor states of padded (batch, length) ids."""
        positions = torch.arange(ids.shape[1], device=ids.device)
        lengths = (ids != PAD).sum(dim=1, keepdim=True)
        # These indices reverse each row, and leave its padding at the end.
        reversal = torch.where(positions < lengths, lengths - 1 - positions, positions)
        forward_states = self._run_direction(ids, direction=0)
        reversed_states = self._run_direction(ids.gather(1, reversal), direction=1)
        backward_states = reversed_states.gather(1, reversal[..., None].expand_as(reversed_states))
        return torch.cat([forward_states[:, :-2], backward_states[:, 2:]], dim=2)

    def loss(self, ids: Tensor, negatives: Tensor | None, log_probs: Tensor) -> Tensor:
        """Return the mean loss under the full softmax or, given the ids of `negatives`, under a sampled one."""
        is_word = ids[:, 1:-1] > END
        states = self(ids)[is_word]
        targets = ids[:, 1:-1][is_word]
        if not self.is_joint:  # Each direction predicts the word by itself.
            states = states.view(2 * len(targets), -1)
            targets = targets.repeat_interleave(2)
        elif self.is_tied:
            states = states.view(len(states), 2, -1).sum(dim=1)
        if negatives is None:
            return functional.cross_entropy(self.output(states), targets)

        weight = self.output.weight
        offsets = self.output.bias - log_probs
        target_logits = (states * weight[targets]).sum(dim=1) + offsets[targets]
        negative_logits = functional.linear(states, weight[negatives], offsets[negatives])
        negative_logits = negative_logits.masked_fill(targets[:, None] == negatives, _MASKED_LOGIT)
        logits = torch.cat([target_logits[:, None], negative_logits], dim=1)
        return functional.cross_entropy(logits, torch.zeros_like(targets))

    def _run_direction(self, ids: Tensor, direction: int) -> Tensor:
        inputs = self.embedding(ids)
        for lstm in list(self.lstms)[direction::2]:
            outputs, _ = lstm(inputs)
            inputs = inputs + outputs
        return outputs
