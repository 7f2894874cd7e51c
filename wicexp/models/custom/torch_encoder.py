"""A base class that makes a PyTorch network an encoder which works in batches and can be tuned."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from typing_extensions import override

from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Use
from wicexp.data.text.vocabulary import PAD, UNK, Vocabulary
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.protocols import Tunable
from wicexp.models.spans import by_state, target_tokens
from wicexp.models.target_rows import TargetRows
from wicexp.nn.batches import batches_by_length
from wicexp.nn.devices import full_precision

_BATCH_TOKENS = 4096


class _Window(NamedTuple):
    """A stretch of a sentence's ids that fits into one call of the network."""

    ids: list[int]
    kept: slice
    """The tokens that take their vectors from this window. The others are only context."""


class TorchEncoder(Encoder):
    """An encoder around a PyTorch network that reads padded token ids.

    A subclass writes only `forward`. Batching, long sentences, fine-tuning and sense tuning follow from that.

    Args:
        network: The module that has all the weights which `forward` uses.
        vocabulary: Turns tokens into ids, such as `corpus.vocabulary`.
        tokenizer: Splits text as the training text was split, such as `corpus.tokenizer`.
        max_length: The most tokens that the network can read at once. A longer sentence is read in overlapping
            windows. With None, every sentence is read whole.
    """

    def __init__(
        self, network: nn.Module, vocabulary: Vocabulary, tokenizer: Tokenizer, max_length: int | None = None
    ) -> None:
        if max_length is not None and max_length < 1:
            raise WicexpError(f"The encoder {self.name} has max_length={max_length}. Give at least 1, or None.")
        self.network = network
        self.vocabulary = vocabulary
        self.tokenizer = tokenizer
        self.max_length = max_length
        if max_length is not None:
            self.passage_length = min(self.passage_length, max_length)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor | Mapping[str, Tensor]:
        """Run the network on a batch, with gradients. Padding must not change the other tokens' vectors.

        Args:
            ids: The (sentences, length) token ids, with padding on the right, on the network's device.
            mask: (sentences, length) booleans, True at the tokens and False at the padding.

        Returns:
            (sentences, length, width) vectors, which are the state `hidden`, or a dictionary of such tensors by state.
        """
        raise WicexpError(f"The encoder {self.name} has no method forward(ids, mask).")

    def tuned_layers(self) -> Sequence[nn.Module]:
        """Return the layers that `model.layers` counts in sense tuning, from the lowest up.

        Returns:
            By default, the members of the network's longest `nn.ModuleList`.
        """
        stacks = [list(module) for module in self.network.modules() if isinstance(module, nn.ModuleList)]
        return max(stacks, key=len, default=[])

    def tunable(self) -> Tunable:
        """Hand the network over for training, with its embedding matrices frozen."""
        for module in self.network.modules():
            if isinstance(module, nn.Embedding):
                module.requires_grad_(requires_grad=False)
        vars(self)["digest"] = None  # Tuning changes the vectors, so the cached vectors must not be used.
        return Tunable(self.network, self.default_state, self._target_vectors, self.tuned_layers())

    @cached_property
    def state_widths(self) -> dict[str, int]:
        """The width of each state that `forward` returns."""
        with self._evaluating():
            states = self._run_batch([[UNK]])
        return {state: vectors.shape[-1] for state, vectors in states.items()}

    @override
    def knows_token(self, token: str) -> bool:
        return self.vocabulary.ids.get(token, UNK) != UNK

    @override
    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        lengths = np.array([len(sentence) for sentence in sentences], np.int64)
        for indices in batches_by_length(lengths, _BATCH_TOKENS):
            batch = [sentences[index] for index in indices]
            with self._evaluating():
                token_vectors = self._token_vectors(batch, states)
            sizes = lengths[indices].tolist()
            by_sentence = {state: vectors.float().cpu().split(sizes) for state, vectors in token_vectors.items()}
            for row, index in enumerate(indices.tolist()):
                yield index, {state: by_sentence[state][row].numpy().copy() for state in states}

    def _target_vectors(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Tensor]:
        targets = TargetRows(target_tokens(self, uses))
        token_vectors = self._token_vectors(targets.sentences, states)
        return {state: targets.pool(token_vectors[state]) for state in states}

    def _token_vectors(self, sentences: Sequence[Sequence[str]], states: Sequence[str]) -> dict[str, Tensor]:
        """Return the (tokens, width) vectors of all these sentences' tokens, end to end, in each state."""
        windows = []
        for sentence in sentences:
            windows += self._windows(self.vocabulary.encode(sentence))
        if not windows:
            return {state: torch.zeros(0, self.width(state)) for state in states}
        padded = self._run_batch([window.ids for window in windows])
        padded_length = max(len(window.ids) for window in windows)
        is_kept = torch.zeros(len(windows), padded_length, dtype=torch.bool)
        for row, window in enumerate(windows):
            is_kept[row, window.kept] = True
        return {state: padded[state][is_kept] for state in states}

    def _windows(self, ids: list[int]) -> list[_Window]:
        """Cut a sentence into overlapping windows. Each token is kept in one window, near that window's middle."""
        if not ids:
            return []
        if self.max_length is None or len(ids) <= self.max_length:
            return [_Window(ids, slice(0, len(ids)))]
        stride = max(1, self.max_length // 2)
        margin = (self.max_length - stride) // 2
        windows = []
        for first_kept in range(0, len(ids), stride):
            start = min(max(0, first_kept - margin), len(ids) - self.max_length)
            end_of_kept = min(first_kept + stride, len(ids))
            kept = slice(first_kept - start, end_of_kept - start)
            windows.append(_Window(ids[start : start + self.max_length], kept))
        return windows

    def _run_batch(self, id_lists: list[list[int]]) -> dict[str, Tensor]:
        """Pad the ids, call `forward`, and check the shape of each state."""
        ids = pad_sequence([torch.tensor(row) for row in id_lists], batch_first=True, padding_value=PAD)
        lengths = torch.tensor([len(row) for row in id_lists])
        mask = torch.arange(ids.shape[1]) < lengths[:, None]
        states: dict[str, Tensor] = by_state(self.forward(ids.to(self._device), mask.to(self._device)))
        for vectors in states.values():
            if not (isinstance(vectors, Tensor) and vectors.shape[:-1] == ids.shape):
                returned = (
                    f"the shape {tuple(vectors.shape)}" if isinstance(vectors, Tensor) else type(vectors).__name__
                )
                raise WicexpError(
                    f"The encoder {self.name} returned {returned} from forward, for ids of the shape "
                    f"{tuple(ids.shape)}. It must give a tensor of (sentences, length, width)."
                )
        return states

    @property
    def _device(self) -> torch.device:
        weights = next(self.network.parameters(), None)
        return torch.device("cpu") if weights is None else weights.device

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Turn off dropout and gradients for a while. The network may be in the middle of its training."""
        in_training = [module for module in self.network.modules() if module.training]
        self.network.eval()
        try:
            with torch.no_grad(), full_precision(self._device):
                yield
        finally:
            for module in in_training:
                module.training = True
