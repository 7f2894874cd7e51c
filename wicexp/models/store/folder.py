"""The model folder: an encoder, what was fitted on top of it, and the record of its training.

A model folder contains no code and no import path. It contains only names, which are looked up in the registry. The
name of a user's own model is looked up in the folders that the user gave with --config-dir.
"""

import logging
import shutil
from pathlib import Path
from typing import Any

from wicexp.components import registry
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_folder, folder_checksums, read_json, write_json
from wicexp.models import weights
from wicexp.models.classifier.classifier import Classifier
from wicexp.models.classifier.storage import load_classifier, save_classifier
from wicexp.models.custom import storage as user_models
from wicexp.models.custom.encoder import as_encoder, digest_of
from wicexp.models.encoder import Encoder, saves_itself
from wicexp.models.protocols import ChecksConfig, HasCopiedFiles, HasFolderDigest
from wicexp.models.store.similarity_file import load_similarity, save_similarity
from wicexp.models.weights import CONFIG, FILES_KEY, WEIGHTS, registered_kind, require_stored_checksums
from wicexp.results.provenance import Provenance, load_provenance
from wicexp.similarity.fitted import Similarity

log = logging.getLogger(__name__)

FORMAT = 4
"""The version of config.json. Format 1 supports only the word-level biLM. Format 2 added other encoders, format 3
lemmatised models, and format 4 `languages`, `reads_twice`, `marking` and `has_adapters`. The entries for a user's
model, a sense head and a tagger are versioned separately."""
_KIND_KEY = "encoder"


def is_model_folder(location: Path) -> bool:
    """Tell one of wicexp's model folders from a Hugging Face folder, which also has a config.json."""
    try:
        return location.is_dir() and b'"model_type"' not in (location / CONFIG).read_bytes()
    except OSError:
        return True  # Opening the folder will then report what is wrong with config.json.


def open_model_folder(folder: Path, *, device: str, offline: bool, precision: str) -> Encoder:
    """Check a model folder for damage, and open its encoder."""
    path = folder / CONFIG
    config = read_json(path, FORMAT, check=lambda entries: _check_entries(folder, entries))
    require_stored_checksums(path, config)
    return as_encoder(read_encoder(folder, config, device=device, offline=offline, precision=precision))


def read_encoder(folder: Path, entries: dict[str, Any], **options: Any) -> Encoder:  # noqa: ANN401
    """Open an encoder from the files and the `entries` of `write_encoder`. The options go to its `from_folder`."""
    if _needs_user_code(entries):
        return user_models.read_encoder(folder, entries, **options)
    _check_entries(folder, entries)
    encoder = _kind_of(folder, entries).from_folder(folder, entries, **options)
    user_models.remember_model_name(encoder, entries, folder)
    return encoder


def _needs_user_code(entries: dict[str, Any]) -> bool:
    """Say whether the entries describe a user's model whose encoder class is not registered in this process."""
    return user_models.ENTRY_KEY in entries and not registry.is_registered("encoders", str(entries.get(_KIND_KEY)))


def _check_entries(folder: Path, entries: dict[str, Any]) -> None:
    if _needs_user_code(entries):
        return  # The user's code is imported only once the checksums have passed.
    kind = _kind_of(folder, entries)
    if isinstance(kind, ChecksConfig):
        kind.check_config(entries, folder / CONFIG)


def _kind_of(folder: Path, entries: dict[str, Any]) -> type[Encoder]:
    return registered_kind("encoders", entries.get(_KIND_KEY), folder / CONFIG)


def encoder_digest(location: Path, encoder: Encoder) -> str:
    """Return a hash that is equal for the same encoder, regardless of its location or fitted similarity."""
    if isinstance(encoder, HasFolderDigest) and location.is_dir():
        return encoder.folder_digest(location)
    return digest_of(encoder)


def can_save(encoder: Encoder) -> bool:
    """Say whether the encoder can be saved in a model folder and loaded back unchanged."""
    return _obstacle_to_saving(encoder) is None


def require_saveable(encoder: Encoder) -> None:
    """Refuse an encoder that cannot be saved. The message says how to make it saveable."""
    obstacle = _obstacle_to_saving(encoder)
    if obstacle:
        raise WicexpError(f"No model folder can hold {encoder.name}, so nothing could be kept. {obstacle}")


def warn_if_unsaveable(encoder: Encoder) -> None:
    """Warn if a run cannot save this encoder. The message says how to make it saveable."""
    obstacle = _obstacle_to_saving(encoder)
    if obstacle:
        log.warning(f"No model folder is saved for {encoder.name}. {obstacle}")


def _obstacle_to_saving(encoder: Encoder) -> str | None:
    """Return sentences on why the encoder cannot be saved and what to do, or None if it can be."""
    if _registered_name(encoder):
        return None
    origin = user_models.origin_of(encoder)
    if origin:
        return origin.obstacle
    if saves_itself(type(encoder)):
        return 'It is not a registered kind. Name it with wicexp.register("encoders", ...) or with an entry point.'
    return "It is not a registered kind that can save itself. Give it to_folder and from_folder, and register it."


def _registered_name(encoder: Encoder) -> str | None:
    """Return the registered name of the encoder's exact class, or None if it is unregistered or cannot be saved."""
    return registry.name_of("encoders", type(encoder)) if saves_itself(type(encoder)) else None


def write_encoder(folder: Path, encoder: Encoder) -> dict[str, Any]:
    """Write an encoder's files into a folder, and return its entries for config.json, with its kind."""
    # An encoder has an origin if it comes from a user's own model. The origin knows how to save that model.
    origin = user_models.origin_of(encoder)
    if origin and not origin.obstacle:
        kind = _registered_name(encoder) if isinstance(origin, user_models.SavesItself) else None
        entries = origin.write(folder, encoder)
        return {_KIND_KEY: kind or user_models.KIND, **entries}
    if saves_itself(type(encoder)):
        # A subclass that is not registered comes back as its nearest registered base class.
        for base in type(encoder).__mro__:
            kind = registry.name_of("encoders", base)
            if kind:
                entries = encoder.to_folder(folder) or {}
                return {_KIND_KEY: kind, **entries}
    raise WicexpError(f"No model folder can hold the encoder {encoder.name}. {_obstacle_to_saving(encoder)}")


def save_model(
    folder: Path,
    encoder: Encoder,
    similarity: Similarity | None,
    training: Provenance | None = None,
    classifier: Classifier | None = None,
) -> None:
    """Write a model folder atomically: an interrupted write leaves no partial folder."""
    with atomic_folder(folder) as draft:
        _save_encoder(draft, encoder)
        _save_beside_encoder(draft, similarity, training, classifier)


def copy_model(
    source: Path, folder: Path, similarity: Similarity | None, classifier: Classifier | None, encoder: Encoder
) -> None:
    """Copy the model at `source` to `folder`. A `similarity` or `classifier` that is given replaces the source's."""
    with atomic_folder(folder) as draft:
        if is_model_folder(source) and isinstance(encoder, HasCopiedFiles):
            for name in encoder.copied_files:
                link_or_copy = weights.link if name == WEIGHTS else shutil.copyfile
                link_or_copy(source / name, draft / name)
        else:
            _save_encoder(draft, encoder)
        similarity = similarity or load_similarity(source)
        classifier = classifier or load_classifier(source)
        _save_beside_encoder(draft, similarity, load_provenance(source), classifier)


def _save_encoder(folder: Path, encoder: Encoder) -> None:
    entries = write_encoder(folder, encoder)
    write_json(folder / CONFIG, FORMAT, {**entries, FILES_KEY: folder_checksums(folder)})


def _save_beside_encoder(
    folder: Path, similarity: Similarity | None, training: Provenance | None, classifier: Classifier | None
) -> None:
    """Write the optional files of a model folder, and flush all weights to disk."""
    if similarity:
        save_similarity(folder, similarity)
    if training:
        training.save(folder)
    if classifier:
        save_classifier(folder, classifier)
    weights.settle(folder)
