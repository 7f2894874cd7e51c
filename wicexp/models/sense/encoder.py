"""Another encoder with a head that has learned senses."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wicexp.components import registry
from wicexp.data.text.uses import Span, Use
from wicexp.errors import WicexpError
from wicexp.io.files import typed
from wicexp.models import weights as saved
from wicexp.models.encoder import Encoder, Tunable, Vectors
from wicexp.models.sense.head import SenseHead, head_inputs

SENSE, HEAD = "sense", "head.safetensors"
FORMAT = 1
"""Of its entry in config.json."""

_USES_AT_ONCE = 12_000


@dataclass
class _Entry:
    format: int
    shape: dict[str, int]
    reads: list[list[str]]
    grains: dict[str, tuple[float, float]]


class SenseEncoder(Encoder):
    """Its state is `sense`. Those of the encoder beneath can still be asked for by name."""

    def __init__(
        self, base: Encoder, head: SenseHead, reads: list[list[str]], grains: Mapping[str, Sequence[float]]
    ) -> None:
        self.base, self.head, self.reads, self.grains = base, head.eval(), reads, grains
        self.name, self.state_widths = f"{base.name} with senses", {SENSE: head.shape["width"]}
        self.further_widths = {state: base.width(state) for state in base.states}
        for name in ("tokenizer", "layers", "passage_length", "reads_raw_text", "precision", "costly_states"):
            setattr(self, name, getattr(base, name))
        if sum(base.width(group[0]) for group in reads) != head.shape["inputs"]:
            raise ValueError("its head does not fit its encoder")

    @property
    def network(self) -> Any:
        return getattr(self.base, "network", None)

    @property
    def layer_width(self) -> int:
        return self.base.layer_width

    @property
    def stacked_states(self) -> list[str]:
        return self.base.stacked_states

    @property
    def clues(self) -> list[str]:
        return [*self.base.clues, SENSE]

    @cached_property
    def languages(self) -> Sequence[str] | None:
        return self.base.languages

    @cached_property
    def digest(self) -> str | None:
        if self.base.digest is None:
            return None
        digest = hashlib.sha256(f"{self.base.digest} {self.reads}".encode())
        for weights in self.head.state_dict().values():
            digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def to_folder(self, folder: Path) -> dict[str, Any]:
        base = {"encoder": registry.name_of("encoders", type(self.base)), **(self.base.to_folder(folder) or {})}
        weights = self.head.state_dict()
        fits_half = all(torch.equal(values.half().float(), values) for values in weights.values())
        saved.save_weights(folder / HEAD, {name: w.half() if fits_half else w for name, w in weights.items()})
        head = {"format": FORMAT, "shape": self.head.shape, "reads": self.reads, "grains": dict(self.grains)}
        return {"base": base, "head": head}

    @classmethod
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "SenseEncoder":
        path = folder / saved.CONFIG
        entry, inner = typed(config.get("head"), _Entry, path, "head"), typed(config.get("base"), dict, path, "base")
        if entry.format > FORMAT:
            raise WicexpError(f"{folder} needs a newer wicexp than this one.")
        kind = registry.find("encoders", str(inner.get("encoder")))
        kind.check_config(inner, path)
        base = kind.from_folder(folder, inner, **options)
        with saved.damage_to(path):
            with torch.device("meta"):
                head = SenseHead(**entry.shape)
            saved.fill(head, folder / HEAD, saved.CONFIG)
            return cls(base, head, entry.reads, entry.grains)

    def pieces(self, words: Sequence[str]) -> list[list[str]]:
        return self.base.pieces(words)

    def knows_token(self, token: str) -> bool:
        return self.base.knows_token(token)

    def controls(self, seed: int) -> dict[str, Encoder]:
        return {"without its head": self.base} | self.base.controls(seed)

    def substitutes(self, use: Use) -> tuple[Sequence[str], Vectors]:
        return self.base.substitutes(use)

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for index, found in self.base.checked_states(sentences, self._needed(states)):
            yield index, self._completed(found, states)

    def encode_spans(
        self, sentences: Sequence[Sequence[str]], spans: Sequence[Sequence[Span]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for index, found in self.base.encode_spans(sentences, spans, self._needed(states)):
            yield index, self._completed(found, states)

    def encode_uses(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        starts = range(0, len(uses) or 1, size := len(uses) // (len(uses) // _USES_AT_ONCE + 1) + 1)
        encoded = (self.base.encode_uses(uses[at : at + size], self._needed(states)) for at in starts)
        parts = [self._completed(found, states) for found in encoded]
        return {state: np.concatenate([part[state] for part in parts]) for state in states}

    def tunable(self) -> Tunable:
        beneath, self.digest, self.grains = self.base.tunable(), None, {}

        def several(uses: Sequence[Use], states: Sequence[str]) -> list[Tensor]:
            found = beneath.vectors(uses, self._needed(states))
            return [self.head(head_inputs(found, self.reads)) if state == SENSE else found[state] for state in states]

        return Tunable.of(nn.ModuleList([beneath.network, self.head]), SENSE, several, beneath.layers)

    def _needed(self, states: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(chain(*(chain(*self.reads) if state == SENSE else [state] for state in states))))

    def _completed(self, found: dict[str, Vectors], states: Sequence[str]) -> dict[str, Vectors]:
        if SENSE in states:
            with torch.no_grad():
                inputs = head_inputs({name: torch.from_numpy(found[name]) for name in chain(*self.reads)}, self.reads)
                found[SENSE] = self.head(inputs.to(self.head.mean.device)).cpu().numpy()
        return {state: found[state] for state in states}
