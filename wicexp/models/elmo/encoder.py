"""A published ELMo model as an encoder. Unlike the original code, it carries no state from one batch to the next."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.data.paths import Paths, user_path
from wicexp.data.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.data.text.uses import Use
from wicexp.data.text.vocabulary import END, PAD, START
from wicexp.errors import WicexpError
from wicexp.io.files import typed
from wicexp.models import weights as saved
from wicexp.models.bag_of_words import AveragedVectors
from wicexp.models.elmo.files import SIZES, check_shape, downloaded, read_elmo, weights_in
from wicexp.models.elmo.network import PADDING, SENTENCE_END, SENTENCE_START, Elmo, ElmoShape
from wicexp.models.encoder import Encoder, Tunable, Vectors
from wicexp.models.states import STATES
from wicexp.models.target_rows import FocusRows
from wicexp.nn.batches import by_length, make_batch
from wicexp.nn.devices import full_precision
from wicexp.nn.linears import FastLinears

_BATCH_TOKENS, _WORDS_AT_ONCE = 4096, 256
_NUMBERS_REMEMBERED = 30_000_000
_MARKERS = {PAD: (PADDING,), START: (SENTENCE_START,), END: (SENTENCE_END,)}


class ElmoEncoder(Encoder):
    """`hidden` is the first LSTM layer at the word, and `predictor` the top layer just before it in each direction."""

    tokenizer = Tokenizer(lowercase=False)

    def __init__(self, network: Elmo, name: str = "ELMo") -> None:
        self.network, self.name, self.layers = network.eval(), name, network.shape.layers + 1
        self.state_widths = dict.fromkeys(STATES, 2 * network.shape.width)
        self._linears, self._known = FastLinears(), dict[Sequence[int], Vectors]()

    @property
    def sense_inputs(self) -> list[list[str]]:
        return [[name] for name in self.layer_names[1:]]

    @cached_property
    def digest(self) -> str | None:
        digest = hashlib.sha256(repr(asdict(self.network.shape)).encode())
        for weights in self.network.state_dict().values():
            digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    @classmethod
    def from_name(cls, argument: str, **options: Any) -> "ElmoEncoder":
        """A published size, or the path of a file of weights, a zip or a folder."""
        path: Path | None = user_path(argument)
        if argument in (*SIZES, "original_5.5B"):
            path = downloaded(argument, offline=options.get("offline") or Paths.from_environment().offline)
        elif argument and path and path.is_dir():
            path = weights_in(path)
        if not (path and path.is_file()):
            raise WicexpError(f"elmo:{argument} is not valid: give {', '.join(SIZES)}, original_5.5B or a file's path.")
        return cls(read_elmo(path).to(options.get("device", "cpu")))

    def to_folder(self, folder: Path) -> dict[str, Any]:
        saved.save_weights(folder / saved.WEIGHTS, self.network.state_dict())
        return {"shape": asdict(self.network.shape)}

    @classmethod
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "ElmoEncoder":
        shape = typed(config.get("shape"), ElmoShape, folder / saved.CONFIG, "shape")
        check_shape(shape, folder / saved.CONFIG)
        with torch.device("meta"):
            network = Elmo(shape)
        saved.fill(network, folder / saved.WEIGHTS, saved.CONFIG)
        return cls(network.to(options["device"]))

    def pieces(self, words: Sequence[str]) -> list[list[str]]:
        """It can read any spelling, so a word stays as it was split."""
        return [word.split() or [UNKNOWN_TOKEN] for word in words]

    def controls(self, seed: int) -> dict[str, Encoder]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            untrained = ElmoEncoder(Elmo(self.network.shape).to(self.network.device))
        vectors = AveragedVectors(self.tokenizer, self.word_vectors, self.network.shape.width)
        return {"untrained": untrained, "word vectors": vectors}

    def word_vectors(self, tokens: Sequence[str]) -> Vectors:
        table, ids = self._table(tokens)
        return table[ids].cpu().numpy()

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        sizes = np.array(list(map(len, sentences)), np.int64)
        table, ids = self._table(list(chain(*sentences)))
        words = np.split(ids, np.cumsum(sizes))
        for indices in by_length(sizes, _BATCH_TOKENS, 256):
            with torch.no_grad(), full_precision(table.device):
                found = self._states(np.concatenate([words[at] for at in indices]), sizes[indices], states, table)
            split = {name: np.split(rows.cpu().numpy(), np.cumsum(sizes[indices])) for name, rows in found.items()}
            for row, index in enumerate(indices.tolist()):
                yield index, {name: parts[row].copy() for name, parts in split.items()}

    def tunable(self) -> Tunable:
        self.network.requires_grad_(False).layers.requires_grad_(True)
        self.digest = None
        return Tunable.of(self.network, "hidden", self._focus_states, self.network.layers)

    def _focus_states(self, uses: Sequence[Use], states: Sequence[str]) -> list[Tensor]:
        focus = FocusRows(self.focus_tokens(uses))
        table, ids = self._table(list(chain(*focus.sentences)))
        return list(map(focus.pooled, self._states(ids, focus.sizes, states, table).values()))

    def _states(
        self, ids: NDArray[np.int64], sizes: NDArray[np.int64], states: Sequence[str], table: Tensor
    ) -> dict[str, Tensor]:
        batch = make_batch(ids, sizes, read_last=set(states) != {"predictor"} or not len(ids))
        return self.network(batch.moved(lambda tensor: tensor.to(table.device)), states, table)

    def _table(self, tokens: Sequence[str]) -> tuple[Tensor, NDArray[np.int64]]:
        """Word vectors, and each token's row there. The character CNN reads each distinct word once."""
        rows: dict[Sequence[int], int] = {marker: row for row, marker in sorted(_MARKERS.items())}
        ids = np.array([rows.setdefault(token.encode(errors="ignore"), len(rows)) for token in tokens], np.int64)
        if len(self._known) * self.network.shape.width > _NUMBERS_REMEMBERED:
            self._known = {}
        known = self._known
        new = sorted((word for word in rows if word not in known), key=len)
        with torch.no_grad(), full_precision(self.network.device), self._linears:
            for some in (new[at : at + _WORDS_AT_ONCE] for at in range(0, len(new), _WORDS_AT_ONCE)):
                known.update(zip(some, self.network.word_vectors(some).cpu().numpy(), strict=True))
        return torch.from_numpy(np.stack([known[word] for word in rows])).to(self.network.device), ids
