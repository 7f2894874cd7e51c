"""Encoders that come from outside wicexp: by import path, by registered name, or as an object."""

import hashlib
import random
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from wicexp.components import registry
from wicexp.components.component import Component, code_digest
from wicexp.components.user_code import arguments_digest, definition_digest
from wicexp.data.text.find_target import WINDOW
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.models.protocols import OpensByName
from wicexp.models.spans import spans_of

_PROBE = ["The", "bank", "raised", "its", "rates", "."]
_LONG_PROBE = [*_PROBE, "She", "sat", "by", "a", "river", "in", "1908", ",", "and", "watched", "light", "play"]
_BORROWED = ("encode", "encode_tokens", "state_widths", "digest")


def names_a_kind(location: str) -> bool:
    """Whether it is py:module.Name, KIND:ARGUMENT, or a registered kind alone."""
    return location.startswith(registry.PYTHON) or registry.is_registered("encoders", location.partition(":")[0])


def open_encoder(location: str, device: str = "cpu", *, offline: bool = False, precision: str = "32") -> Encoder:
    if location.startswith(registry.PYTHON):
        return as_encoder(registry.import_component(location, location))
    name, _, argument = location.partition(":")
    kind = registry.find("encoders", name)
    if isinstance(kind, OpensByName):
        return as_encoder(kind.from_name(argument, device=device, offline=offline, precision=precision))
    return as_encoder(Component("model_dir", kind).build(*filter(None, [argument])))


def as_encoder(value: Any) -> Encoder:
    """Take an Encoder, any object with one of its two methods, or a class or function that makes either."""
    value = Component.of("model_dir", value).build()
    value = getattr(value, "encoder", value) if registry.is_ours(value) else value  # A wicexp.Model.
    encoder = value if isinstance(value, Encoder) else _Borrowed(value)
    if not hasattr(encoder.tokenizer, "words"):
        raise WicexpError(
            f"The encoder {encoder.name} has a {type(encoder.tokenizer).__name__} as its attribute tokenizer, "
            "where wicexp looks for a wicexp.Tokenizer. Give yours another name."
        )
    if encoder is not value or not registry.is_ours(value):
        fingerprint(encoder)  # So that a fault shows before any work.
    return encoder


def definition(encoder: Encoder) -> Any:
    """The object that the user wrote."""
    return encoder.original if isinstance(encoder, _Borrowed) else encoder


def fingerprint(encoder: Encoder) -> str:
    """For an encoder without a digest: a hash of its class's source, and of its vectors for one sentence."""
    states = _word_vectors(encoder, _PROBE)
    digest = hashlib.sha256(f"{registry.short_name(definition(encoder))} {code_digest(definition(encoder))}".encode())
    for vectors in states.values():
        digest.update(np.ascontiguousarray(vectors, np.float16).data)
    return digest.hexdigest()


class Identity(NamedTuple):
    """It tells apart the user's encoders that `fingerprint` cannot: by their arguments, helpers and a long text."""

    model: str
    """Tells two models apart in a report."""
    run: str
    """Also covers the encoder's other attributes, any change to which refuses a finished run."""


def identity(encoder: Encoder, location: str = "") -> Identity | None:
    """`location` is the py:module.name that made it, if any. wicexp's own encoders need none, and give None."""
    original = definition(encoder)
    if registry.is_ours(original):
        return None
    attributes = definition_digest(original, with_attributes=True)
    digest = hashlib.sha256(arguments_digest(original).encode())
    if location.startswith(registry.PYTHON):
        digest.update(definition_digest(registry.import_component(location, location)).encode())
    long_text = random.Random(0).choices(_LONG_PROBE, k=2 * WINDOW + 1)
    # An encoder may take only shorter texts. If a task has a longer one, the error shows there.
    with suppress(Exception):
        for vectors in _word_vectors(encoder, long_text).values():
            digest.update(np.ascontiguousarray(vectors, np.float16).data)
    model = digest.hexdigest()[:12]
    return Identity(model, f"{model} {attributes}")


class _Borrowed(Encoder):
    def __init__(self, original: Any) -> None:
        self.original, self.name = original, registry.short_name(original)
        if isinstance(original, str | bytes) or not any(hasattr(original, name) for name in _BORROWED[:2]):
            raise WicexpError(f"The encoder {self.name} has no method encode(words), and no encode_tokens.")
        vars(self).update({name: getattr(original, name) for name in _BORROWED if hasattr(original, name)})
        if isinstance(getattr(original, "tokenizer", None), Tokenizer):
            self.tokenizer = original.tokenizer


def _word_vectors(encoder: Encoder, words: list[str]) -> dict[str, Any]:
    tokens_by_word = encoder.pieces(words)
    tokens = [token for word in tokens_by_word for token in word]
    ((_, states),) = encoder.encode_spans([tokens], [spans_of(tokens_by_word)], list(encoder.state_widths))
    return states
