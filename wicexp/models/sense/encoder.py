"""An encoder that adds a head for senses to another encoder."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from wicexp.data.text.uses import Span, Use
from wicexp.errors import WicexpError
from wicexp.io.files import typed
from wicexp.models import store
from wicexp.models import weights as saved
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.protocols import Tunable, predict_substitutes, start_tuning
from wicexp.models.sense.head import SenseHead, head_input_width, head_inputs, states_of
from wicexp.models.sense.neighbours import SENSE_AND_NEIGHBOURS, join_neighbours, window_of
from wicexp.models.spans import checked_states, spans_of
from wicexp.models.tagger.storage import load_tagger, save_tagger
from wicexp.models.tagger.tagger import FittedTagger

SENSE = "sense"
"""The name of the head's state."""
HEAD_FILE = "head.safetensors"
FORMAT = 2
"""The version of the entry `head` in config.json. Format 2 added `grain_states`."""

_HEAD_STATES = (SENSE, SENSE_AND_NEIGHBOURS)
_USES_AT_ONCE = 12_000
_WINDOWS_AT_ONCE = 500


@dataclass
class _HeadEntry:
    """The entry `head` of config.json, with its stored keys."""

    format: int
    shape: dict[str, int]
    reads: list[list[str]]
    grains: dict[str, tuple[float, float]]
    default_grain: str = "coarse"
    grain_states: dict[str, str] = field(default_factory=dict)


class SenseEncoder(Encoder):
    """An encoder whose state `sense` is a unit vector. The base encoder's states can still be asked for by name."""

    tagger: FittedTagger | None = None
    """The sense vectors and weights for tagging in the state `sense`, if the training stored them."""

    def __init__(
        self, base: Encoder, head: SenseHead, groups: list[list[str]], grains: Mapping[str, Sequence[float]]
    ) -> None:
        """`groups` names the base encoder's states that are the head's input. See `StateGroups`."""
        if head_input_width(base, groups) != head.shape["inputs"]:
            raise ValueError("its head does not fit its encoder")
        self.base = base
        self.head = head.eval()
        self.groups = groups
        self.grains = grains
        self.name = f"{base.name} with senses"
        self.state_widths = {SENSE: head.shape["width"]}
        base_widths = {state: base.width(state) for state in base.states}
        self.further_widths = base_widths | {SENSE_AND_NEIGHBOURS: 2 * head.shape["width"]}
        self.tokenizer = base.tokenizer
        self.layers = base.layers
        self.passage_length = base.passage_length
        self.reads_raw_text = base.reads_raw_text
        self.precision = base.precision
        self.costly_states = (*base.costly_states, SENSE_AND_NEIGHBOURS)

    @property
    def network(self) -> nn.Module | None:
        """The base encoder's network, if it has one."""
        return network_of(self.base)

    @property
    @override
    def layer_width(self) -> int:
        return self.base.layer_width

    @property
    @override
    def stacked_states(self) -> list[str]:
        return self.base.stacked_states

    @property
    @override
    def feature_states(self) -> list[str]:
        return [*self.base.feature_states, SENSE]

    @cached_property
    @override
    def languages(self) -> Sequence[str] | None:
        return self.base.languages

    @cached_property
    @override
    def digest(self) -> str | None:
        if self.base.digest is None:
            return None
        digest = hashlib.sha256(f"{self.base.digest} {self.groups}".encode())
        for weights in self.head.state_dict().values():
            digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    @override
    def to_folder(self, folder: Path) -> dict[str, Any]:
        """Write the base encoder and the head to the folder. The head is stored in fp16 if that is lossless."""
        base_entry = store.write_encoder(folder, self.base)
        weights = self.head.state_dict()
        if all(torch.equal(tensor.half().float(), tensor) for tensor in weights.values()):
            weights = {name: tensor.half() for name, tensor in weights.items()}
        saved.save_weights(folder / HEAD_FILE, weights)
        head_entry = {
            "format": FORMAT,
            "shape": self.head.shape,
            "reads": self.groups,
            "grains": dict(self.grains),
            "default_grain": self.default_grain,
            "grain_states": dict(self.grain_states),
        }
        entries = {"base": base_entry, "head": head_entry}
        if self.tagger:
            entries["tagger"] = save_tagger(folder, self.tagger)
        return entries

    @classmethod
    @override
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "SenseEncoder":
        """Open what `to_folder` wrote. The options go to the base encoder."""
        path = folder / saved.CONFIG
        head_entry = typed(config.get("head"), _HeadEntry, path, "head")
        base_entry = typed(config.get("base"), dict, path, "base")
        if head_entry.format > FORMAT:
            raise WicexpError(f"{folder} needs a newer wicexp than this one.")
        base = store.read_encoder(folder, base_entry, **options)
        with saved.damage_to(path):
            with torch.device("meta"):
                head = SenseHead(**head_entry.shape)
            saved.fill(head, folder / HEAD_FILE, saved.CONFIG)
            encoder = cls(base, head, head_entry.reads, head_entry.grains)
            encoder.default_grain = head_entry.default_grain
            encoder.grain_states = head_entry.grain_states
            if "tagger" in config:
                encoder.tagger = load_tagger(folder, config["tagger"])
        return encoder

    @override
    def tokenize_words(self, words: Sequence[str]) -> list[list[str]]:
        return self.base.tokenize_words(words)

    @override
    def knows_token(self, token: str) -> bool:
        return self.base.knows_token(token)

    @override
    def controls(self, seed: int) -> dict[str, Encoder]:
        return {"without its head": self.base} | self.base.controls(seed)

    def substitutes(self, use: Use) -> tuple[Sequence[str], Vectors]:
        """Return the vocabulary and each word's probability. The base encoder must be a language model."""
        return predict_substitutes(self.base, use)

    @override
    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for index, base_vectors in checked_states(self.base, sentences, self._base_states(states)):
            yield index, self._apply_head(base_vectors, states)

    @override
    def encode_spans(
        self, sentences: Sequence[Sequence[str]], spans: Sequence[Sequence[Span]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for index, base_vectors in self.base.encode_spans(sentences, spans, self._base_states(states)):
            yield index, self._apply_head(base_vectors, states)

    @override
    def encode_uses(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        if SENSE_AND_NEIGHBOURS in states:
            other_states = [state for state in states if state != SENSE_AND_NEIGHBOURS]
            vectors = self.encode_uses(uses, other_states) if other_states else {}
            return vectors | {SENSE_AND_NEIGHBOURS: self._encode_with_neighbours(uses)}

        # The base's states are far wider than the head's output, so encode the uses in chunks to save memory.
        chunk_count = len(uses) // _USES_AT_ONCE + 1
        chunk_size = len(uses) // chunk_count + 1
        chunks = []
        # With no uses, one empty chunk still gives arrays of the right width.
        for start in range(0, max(len(uses), 1), chunk_size):
            base_vectors = self.base.encode_uses(uses[start : start + chunk_size], self._base_states(states))
            chunks.append(self._apply_head(base_vectors, states))
        return {state: np.concatenate([chunk[state] for chunk in chunks]) for state in states}

    def _encode_with_neighbours(self, uses: Sequence[Use]) -> Vectors:
        """Return the uses' vectors in the state `sense_and_neighbours`. Each sentence is still encoded once."""
        vectors = np.empty((len(uses), self.width(SENSE_AND_NEIGHBOURS)), np.float32)
        for first_row in range(0, len(uses), _WINDOWS_AT_ONCE):
            chunk = uses[first_row : first_row + _WINDOWS_AT_ONCE]
            windows = [window_of(use) for use in chunk]
            window_uses: list[Use] = []
            for use, window in zip(chunk, windows, strict=True):
                window_uses += [Use(use.words, index) for index in window]
            sense_vectors = self.encode_uses(window_uses, [SENSE])[SENSE]
            for row, (start, end) in enumerate(spans_of(windows)):
                position_in_window = windows[row].index(chunk[row].focus)
                vectors[first_row + row] = join_neighbours(sense_vectors[start:end])[position_in_window]
        return vectors

    def tunable(self) -> Tunable:
        """Return the base network and the head for training. This drops `grains` and `tagger`, which will be stale."""
        base = start_tuning(self.base)
        self.digest = None
        self.grains = {}
        self.grain_states = {}
        self.tagger = None

        def vectors(uses: Sequence[Use], states: Sequence[str]) -> dict[str, Tensor]:
            if SENSE_AND_NEIGHBOURS in states:
                raise WicexpError(f"The state {SENSE_AND_NEIGHBOURS} cannot be tuned. Give state={SENSE}.")
            by_state = base.vectors(uses, self._base_states(states))
            if SENSE in states:
                by_state[SENSE] = self.head(head_inputs(by_state, self.groups))
            return {state: by_state[state] for state in states}

        return Tunable(nn.ModuleList([base.network, self.head]), SENSE, vectors, base.layers)

    def _base_states(self, states: Sequence[str]) -> list[str]:
        """Return the base encoder's states that are needed to compute `states`, without duplicates."""
        needed: list[str] = []
        for state in states:
            base_states = states_of(self.groups) if state in _HEAD_STATES else [state]
            for base_state in base_states:
                if base_state not in needed:
                    needed.append(base_state)
        return needed

    def _apply_head(self, base_vectors: dict[str, Vectors], states: Sequence[str]) -> dict[str, Vectors]:
        """Return the vectors of `states`. For `sense_and_neighbours`, the rows must be one sentence's words."""
        vectors = dict(base_vectors)
        if any(state in _HEAD_STATES for state in states):
            tensors = {state: torch.from_numpy(base_vectors[state]) for state in states_of(self.groups)}
            with torch.no_grad():
                inputs = head_inputs(tensors, self.groups).to(self.head.mean.device)
                vectors[SENSE] = self.head(inputs).cpu().numpy()
        if SENSE_AND_NEIGHBOURS in states:
            vectors[SENSE_AND_NEIGHBOURS] = join_neighbours(vectors[SENSE])
        return {state: vectors[state] for state in states}


def stored_tagger(encoder: Encoder, state: str) -> FittedTagger | None:
    """Return the tagger that came with an encoder, if it has one for this state."""
    return encoder.tagger if isinstance(encoder, SenseEncoder) and state == SENSE else None


def without_head(encoder: Encoder) -> Encoder:
    """Return the base of a sense-tuned encoder, or any other encoder as it is."""
    return encoder.base if isinstance(encoder, SenseEncoder) else encoder


def network_of(encoder: Encoder) -> nn.Module | None:
    """Return `encoder.network` if that attribute is a PyTorch module, and otherwise None."""
    network = getattr(encoder, "network", None)
    return network if isinstance(network, nn.Module) else None
