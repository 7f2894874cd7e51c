"""A model folder's similarity.json, which names the registered kind of its similarity."""

from pathlib import Path
from typing import Any

import numpy as np

from wicexp.components import registry
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, write_json
from wicexp.models.encoder import Encoder, grain_similarity
from wicexp.models.weights import registered_kind
from wicexp.similarity.fitted import Similarity
from wicexp.similarity.stored import from_stored, to_stored

FORMAT = 5
"""The version of similarity.json. Format 2 added calibration, format 3 combined similarities, format 4 checksums and
users' kinds of similarity, and format 5 the keys `fitted_*`."""
_FILE = "similarity.json"


def save_similarity(folder: Path, similarity: Similarity) -> None:
    """Write a fitted similarity into a folder."""
    write_json(folder / _FILE, FORMAT, to_stored(similarity))


def load_similarity(folder: Path, encoder: Encoder | None = None) -> Similarity | None:
    """Read a folder's similarity, if it has one.

    If `encoder` is given, check that the similarity fits the encoder's states. If the folder has no similarity, fall
    back to the cosine with the threshold of the encoder's default grain, where the encoder has such a threshold.
    """
    path = folder / _FILE
    if not path.exists():
        return grain_similarity(encoder, encoder.default_grain) if encoder else None

    def check_kind(content: dict[str, Any]) -> None:
        registered_kind("similarities", content.get("kind"), path)

    content = read_json(path, FORMAT, check=check_kind)
    advice = f"Fit it again with: wicexp evaluate model_dir={folder}"
    damage = WicexpError(f"{path} is damaged, or belongs to another model. {advice}")
    try:
        similarity = from_stored(content, path)
    except (LookupError, TypeError, ValueError) as error:
        raise damage from error
    if encoder and registry.is_builtin(registry.find("similarities", content["kind"])):
        # Score one dummy pair, which fails if the stored states or widths do not fit this encoder.
        try:
            width = sum(encoder.width(state) for state in similarity.states)
            similarity(np.ones((1, 2, width)))
        except (LookupError, TypeError, ValueError, WicexpError) as error:
            raise damage from error
    return similarity
