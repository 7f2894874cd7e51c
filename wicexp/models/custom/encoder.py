"""Open a user's encoder, check it, and compute the hashes that identify it."""

import hashlib
import random
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from wicexp.components import registry
from wicexp.components.component import Component, code_digest
from wicexp.components.user_code import arguments_digest, definition_digest
from wicexp.data.text.find_target import WINDOW
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.protocols import OpensByName
from wicexp.models.spans import spans_of

# The sentences that are encoded for fingerprints. Stored runs have those fingerprints, so the words must not change.
_PROBE = ["The", "bank", "raised", "its", "rates", "."]
_LONG_PROBE = [*_PROBE, "She", "sat", "by", "a", "river", "in", "1908", ",", "and", "watched", "light", "play"]


def names_a_kind(location: str) -> bool:
    """Return whether a location is py:module.Name, or KIND or KIND:ARGUMENT for a registered kind of encoder."""
    kind = location.partition(":")[0]
    return location.startswith(registry.PYTHON) or registry.is_registered("encoders", kind)


def open_encoder(location: str, device: str = "cpu", *, offline: bool = False, precision: str = "32") -> Encoder:
    """Open py:module.Name, KIND or KIND:ARGUMENT. ARGUMENT goes to the class's `from_name`, or else its constructor."""
    if location.startswith(registry.PYTHON):
        return as_encoder(registry.import_component(location, location))
    name, _, argument = location.partition(":")
    kind = registry.find("encoders", name)
    if isinstance(kind, OpensByName):
        return as_encoder(kind.from_name(argument, device=device, offline=offline, precision=precision))
    factory = Component("model_dir", kind)
    return as_encoder(factory.build(argument) if argument else factory.build())


def as_encoder(value: object) -> Encoder:
    """Return a checked encoder, given an encoder, a `wicexp.Model`, or a class or function that makes either."""
    encoder = Component.of("model_dir", value).build()
    if registry.is_builtin(encoder):
        # Unwrap a wicexp.Model. This layer may not import that class for an isinstance check.
        encoder = getattr(encoder, "encoder", encoder)
    if not isinstance(encoder, Encoder):
        raise WicexpError(
            f"The encoder {registry.short_name(encoder)} is not a subclass of wicexp.Encoder. "
            "Subclass that, and write the method encode(words)."
        )
    if not hasattr(encoder.tokenizer, "words"):
        raise WicexpError(
            f"The encoder {encoder.name} has a {type(encoder.tokenizer).__name__} as its attribute tokenizer, "
            "where wicexp looks for a wicexp.Tokenizer. Give yours another name."
        )
    if not registry.is_builtin(encoder):
        probe_vectors(encoder)  # Encode one sentence, so that a fault shows before any work.
    return encoder


def probe_vectors(encoder: Encoder, words: Sequence[str] = _PROBE) -> dict[str, Vectors]:
    """Return the (words, width) vectors of a sentence for each state in `state_widths`."""
    tokens_by_word = encoder.tokenize_words(words)
    tokens = [token for word in tokens_by_word for token in word]
    ((_, states),) = encoder.encode_spans([tokens], [spans_of(tokens_by_word)], list(encoder.state_widths))
    return states


def digest_of(encoder: Encoder) -> str:
    """Return `encoder.digest` if it is set, and otherwise the encoder's fingerprint."""
    return encoder.digest or fingerprint(encoder)


def fingerprint(encoder: Encoder) -> str:
    """Hash the source of an encoder's class, and its vectors for one sentence."""
    digest = hashlib.sha256(f"{registry.short_name(encoder)} {code_digest(encoder)}".encode())
    digest.update(_rounded_bytes(probe_vectors(encoder)))
    return digest.hexdigest()


class Identity(NamedTuple):
    """Hashes of what `fingerprint` misses in a user's encoder: its arguments, helper code and long-text vectors."""

    model: str
    """The hash that tells two models apart in a report."""
    run: str
    """A hash that also covers the encoder's other attributes. A finished run is refused if this hash changes."""


def identity(encoder: Encoder, location: str = "") -> Identity | None:
    """Return the identity of a user's encoder, or None for a built-in encoder.

    `location` is the py:module.name that made the encoder, if any.
    """
    if registry.is_builtin(encoder):
        return None
    attributes_digest = definition_digest(encoder, with_attributes=True)
    digest = hashlib.sha256(arguments_digest(encoder).encode())
    if location.startswith(registry.PYTHON):
        digest.update(definition_digest(registry.import_component(location, location)).encode())
    long_text = random.Random(0).choices(_LONG_PROBE, k=2 * WINDOW + 1)
    # An encoder may refuse so long a text. That is an error only if a task has such a text.
    with suppress(Exception):
        digest.update(_rounded_bytes(probe_vectors(encoder, long_text)))
    model_digest = digest.hexdigest()[:12]
    return Identity(model=model_digest, run=f"{model_digest} {attributes_digest}")


def _rounded_bytes(states: dict[str, Vectors]) -> bytes:
    """Return the vectors' bytes in half precision, so that their hash seldom depends on the machine."""
    return b"".join(vectors.astype(np.float16).tobytes() for vectors in states.values())
