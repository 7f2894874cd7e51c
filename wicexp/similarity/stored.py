"""Convert a similarity to and from `similarity.json`, and compute the fingerprint and digest that runs store.

Every stored key is spelt out here, so that the classes and their attributes can have other names.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypedDict

from wicexp.components import registry
from wicexp.components.checks import is_positive
from wicexp.io.files import typed
from wicexp.similarity.combined import Combination
from wicexp.similarity.fitted import Similarity

_REQUIRED_KEYS = ("state", "kind", "threshold")
_PROVENANCE_KEYS = ("fitted_on", "fitted_pairs")

# The functional form keeps the stored keys as strings, so that renaming an attribute cannot change a key.
_SimilarityFile = TypedDict(  # noqa: UP013
    "_SimilarityFile",
    {
        "state": str,
        "kind": str,
        "threshold": float,
        "weights": list[float] | None,
        "C": float | None,
        "sharpness": float | None,
        "fitted_on": str | None,
        "fitted_pairs": str,
    },
    total=False,
)
_CombinationEntries = TypedDict(  # noqa: UP013
    "_CombinationEntries", {"clues": list[str], "moments": dict[str, list[list[float]]]}, total=False
)


def to_stored(similarity: Similarity) -> dict[str, object]:
    """Return the entries of `similarity.json`. The fields that a user's dataclass adds keep their own names."""
    entries = _common_entries(similarity)
    entries["fitted_on"] = similarity.fitted_on
    entries["fitted_pairs"] = similarity.fitted_pairs
    return entries | _subclass_entries(similarity, asdict(similarity))


def from_stored(content: Mapping[str, Any], path: Path) -> Similarity:
    """Build the similarity of a registered kind from the entries of the file at `path`, in any of its formats.

    Raises a WicexpError for a value of the wrong type. Raises a LookupError, a TypeError or a ValueError if an entry
    is missing, unknown or out of range.
    """
    registered = registry.find("similarities", content["kind"])
    similarity_class: type[Similarity] = registered if isinstance(registered, type) else Similarity
    typed(content, _SimilarityFile, path)
    if similarity_class is Combination:
        typed(content, _CombinationEntries, path)

    entries = dict(content)
    entries.pop("format", None)
    arguments = {key: entries.pop(key) for key in _REQUIRED_KEYS}
    if "sharpness" in entries:
        arguments["platt_slope"] = entries.pop("sharpness")
    if similarity_class is Combination and "clues" in entries:
        arguments["feature_names"] = entries.pop("clues")
    provenance = {key: entries.pop(key) for key in _PROVENANCE_KEYS if key in entries}
    similarity = similarity_class(**arguments, **entries)
    # Set the provenance afterwards, since a user's constructor may not accept these arguments.
    similarity = similarity.changed(**provenance)

    if not math.isfinite(similarity.threshold):
        raise ValueError("the threshold is not finite")
    if similarity.platt_slope is not None and not is_positive(similarity.platt_slope):
        raise ValueError("the Platt slope is not above zero")
    return similarity


def fingerprint_entries(similarity: Similarity) -> dict[str, object]:
    """Return every attribute that decides a fitted similarity's scores, under the keys that `run.json` has."""
    return _common_entries(similarity) | _subclass_entries(similarity, vars(similarity))


def similarity_digest(similarity: Similarity) -> str:
    """Return the SHA-256 of a fitted similarity, whose prefix names the similarity under `similarity=saved`."""
    if isinstance(similarity, Combination):
        text = _as_call("Combination", fingerprint_entries(similarity))
    elif type(similarity) is Similarity:
        text = _as_call("Similarity", _common_entries(similarity))
    else:
        # Use a user's repr, since only that class knows which attributes matter. `sharpness` is the stored key.
        text = repr(similarity).replace(", platt_slope=", ", sharpness=", 1)
    return hashlib.sha256(text.encode()).hexdigest()


def _common_entries(similarity: Similarity) -> dict[str, object]:
    return {
        "state": similarity.state,
        "kind": similarity.kind,
        "threshold": similarity.threshold,
        "weights": similarity.weights,
        "C": similarity.C,
        "sharpness": similarity.platt_slope,
    }


def _subclass_entries(similarity: Similarity, attributes: Mapping[str, object]) -> dict[str, object]:
    """Return the entries for the attributes that a subclass adds to `Similarity`."""
    if isinstance(similarity, Combination):
        return {"clues": similarity.feature_names, "moments": similarity.moments}
    inherited = {field.name for field in fields(Similarity)}
    return {name: value for name, value in attributes.items() if name not in inherited}


def _as_call(name: str, entries: Mapping[str, object]) -> str:
    arguments = ", ".join(f"{key}={value!r}" for key, value in entries.items())
    return f"{name}({arguments})"
