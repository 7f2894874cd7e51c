"""Upload a model to the Hugging Face Hub, without what belongs only on the user's machine."""

import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from wicexp.components.secrets import may_be_secret
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, write_text
from wicexp.models import store
from wicexp.models.classifier.classifier import Classifier
from wicexp.models.encoder import Encoder
from wicexp.models.store.hub import upload_model_folder
from wicexp.models.store.model_card import CARD, model_card
from wicexp.models.weights import CONFIG
from wicexp.results.provenance import Provenance
from wicexp.results.stored_runs import MODEL
from wicexp.similarity.fitted import Similarity

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_PUBLIC_NAME = re.compile(rf"hf:{_REPOSITORY.pattern}(@\S+)?|https?://\S+", re.ASCII)
"""Matches hf:USER/NAME and a web address. Any other text with a slash is taken for a local path."""


def push_model(
    repository: str,
    encoder: Encoder,
    similarity: Similarity | None,
    classifier: Classifier | None,
    training: Provenance | None,
    *,
    is_public: bool,
) -> str:
    """Upload a model with a generated card, and return its address."""
    repository = require_repository_name(repository)
    if training:
        training = _without_private_settings(training)
    with tempfile.TemporaryDirectory(prefix="wicexp-") as temporary:
        folder = Path(temporary, "model")
        store.save_model(folder, encoder, similarity, training, classifier)
        config = read_json(folder / CONFIG, store.FORMAT)
        write_text(folder / CARD, model_card(repository, config, encoder, similarity, training))
        return upload_model_folder(folder, repository, is_public=is_public)


def require_repository_name(name: object) -> str:
    """Return USER/NAME, given that or hf:USER/NAME, and refuse anything else."""
    repository = name.removeprefix("hf:") if isinstance(name, str) else ""
    if not _REPOSITORY.fullmatch(repository):
        raise WicexpError(
            f"{name!r:.60} is no name on the Hub. Give your user name and the model's, as in me/my-model."
        )
    return repository


def _without_private_settings(training: Provenance) -> Provenance:
    """Leave out the settings that may be secrets, and cut each path down to its last name, or to its run's name."""
    settings = {}
    for key, value in training.settings.items():
        as_typed = str(value).replace("'", "")  # A dictionary on the command line has no quotes round its keys.
        if not may_be_secret(key, as_typed):
            settings[key] = _without_folders(value)
    return replace(training, settings=settings)


def _without_folders(value: object) -> object:
    if isinstance(value, list):
        return [_without_folders(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, str) and os.sep in value and not _PUBLIC_NAME.fullmatch(value):
        return _last_name(Path(value))
    return value


def _last_name(path: Path) -> str:
    """Every run's model folder has the same name, so such a path is named after its run."""
    return path.parent.name if path.name == MODEL and path.parent.name else path.name
