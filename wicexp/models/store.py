"""The model folder: an encoder, and what was fitted on top of it. Also the other places that an encoder comes from.

A folder names the registered kind of its encoder and of its similarity. It never holds an import path.
"""

import logging
import math
import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wicexp.components import registry
from wicexp.components.checks import is_positive, require_one_of
from wicexp.components.user_code import source_files
from wicexp.data.datasets import BUNDLED
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.io.files import (
    atomic_folder,
    checksum,
    files_digest,
    folder_checksums,
    read_json,
    require_unchanged,
    typed,
    write_json,
)
from wicexp.models import weights as saved
from wicexp.models.bilm.encoder import BiLMEncoder
from wicexp.models.classifier.classifier import Classifier
from wicexp.models.classifier.network import TextCnn
from wicexp.models.custom.encoder import as_encoder, fingerprint, names_a_kind, open_encoder
from wicexp.models.elmo.encoder import ElmoEncoder
from wicexp.models.elmo.files import is_elmo_file, refuse_many_langs, weights_in
from wicexp.models.encoder import Encoder
from wicexp.models.hf.encoder import HfEncoder, open_hf
from wicexp.models.static.encoder import StaticEncoder
from wicexp.models.static.vector_files import read_vectors
from wicexp.models.weights import CONFIG, VOCABULARY, WEIGHTS
from wicexp.nn.devices import usable_device
from wicexp.results import provenance
from wicexp.similarity.fitted import PROVENANCE_FIELDS, Similarity

log = logging.getLogger(__name__)

PRECISIONS = ("32", "bf16", "int8")
FORMAT = 4
"""Format 1 has only the word-level biLM, 2 no lemmatised models, and 3 no languages and no second reading."""
SIMILARITY_FORMAT = 5
"""Format 1 has no calibration, 2 no combination, 3 no checksums and only wicexp's own kinds, and 4 no `fitted_*`."""
CLASSIFIER_FORMAT = 1
_SIMILARITY, _CLASSIFIER, _CLASSIFIER_WEIGHTS = "similarity.json", "classifier.json", "classifier.safetensors"
READY = "ready"
"""The name of the default model, whose folder is in the package."""
_HUB, _FILES = "hf:", "files"


def find_model(location: str | os.PathLike[str]) -> Path:
    """Find a model folder or the run folder around it, a file of word vectors or of ELMo, or a Hugging Face folder.

    What names no file, such as hf:NAME or py:module.Name, comes back as it is.
    """
    name = os.fspath(location)
    path = BUNDLED / READY if name == READY else user_path(name.removeprefix(_HUB))
    if not ((path / CONFIG).is_file() if name.startswith(_HUB) else path.exists()):
        if names_a_kind(name):
            return Path(name)
        raise WicexpError(f"{location}: no such model folder. Training writes one to run_dir/model.")
    refuse_many_langs(path)
    if path.is_file():
        return find_model(path.parent) if path.name in (CONFIG, WEIGHTS) else path
    if any(path.glob("*options.json")) and (weights := weights_in(path)):
        return weights
    for folder in (path, path / "model"):
        if (folder / CONFIG).is_file():
            return folder
    raise WicexpError(f"{location} is not a model folder: it has no {CONFIG}. Training writes one to run_dir/model.")


def is_model(argument: str) -> bool:
    """Whether a command's argument names a model, and not a word or a text."""
    kind, colon, _ = argument.partition(":")
    if argument == READY or (colon and " " not in argument and names_a_kind(argument)):
        return True
    if registry.is_registered("encoders", kind) and not registry.is_ours(registry.registered("encoders")[kind]):
        return True
    try:
        return find_model(argument).exists()
    except (WicexpError, OSError):
        return False


def model_files(location: str | os.PathLike[str]) -> list[Path]:
    """The files and folders on this machine that a model is read from."""
    path = find_model(location)
    if str(path).startswith(registry.PYTHON):
        return source_files(registry.import_component(str(path), str(path)))
    if path.is_file() and is_elmo_file(path):
        return [path, *path.parent.glob("*options*.json")]
    return [path]


def refuse_overlap(model: Path, run: Path) -> None:
    """A run never changes the model that it reads."""
    if run.resolve().is_relative_to(model.resolve()) or (run / "model").resolve() == model.resolve():
        raise WicexpError(f"run_dir {run} would change the model in {model}. Give a run_dir outside it.")


def is_model_folder(location: Path) -> bool:
    try:
        return location.is_dir() and b'"model_type"' not in (location / CONFIG).read_bytes()
    except OSError:
        return True  # Reading it will say what is wrong.


def load_encoder(folder: Path, device: str = "cpu", *, offline: bool = False, precision: str = "32") -> Encoder:
    require_one_of("precision", precision, PRECISIONS)
    encoder = _opened(folder, device=usable_device(device), offline=offline, precision=precision)
    if encoder.precision != precision and not isinstance(getattr(encoder, "base", encoder), HfEncoder):
        log.warning(f"precision={precision} has no effect on {folder}: only Hugging Face models have a choice.")
    return encoder


def _opened(folder: Path, **options: Any) -> Encoder:
    if folder.is_file():
        return (
            ElmoEncoder.from_name(str(folder.absolute()), **options) if is_elmo_file(folder) else read_vectors(folder)
        )
    if not folder.is_dir():
        name = folder.as_posix()
        return open_encoder(name if names_a_kind(name) else _HUB + name, **options)
    if not is_model_folder(folder):
        return open_hf(str(folder), None, **options)
    path = folder / CONFIG

    def check(config: dict[str, Any]) -> None:
        if not hasattr(kind := _registered("encoders", config.get("encoder"), path), "from_folder"):
            raise WicexpError(f"{folder} holds an encoder of the kind {config['encoder']}, which has no from_folder.")
        getattr(kind, "check_config", Encoder.check_config)(config, path)

    config = read_json(path, FORMAT, check)
    _require_unchanged(path, config)
    return as_encoder(registry.find("encoders", config["encoder"]).from_folder(folder, config, **options))


def _require_unchanged(path: Path, content: dict[str, Any]) -> None:
    """Of the files whose checksums are in this JSON file. The first release stored none."""
    checksums = typed(content.get(_FILES, {}), dict[str, str], path, _FILES)
    require_unchanged(path.parent, checksums, "Copy the model folder again.")


def save_similarity(folder: Path, similarity: Similarity) -> None:
    write_json(folder / _SIMILARITY, SIMILARITY_FORMAT, asdict(similarity))


def load_similarity(folder: Path, encoder: Encoder | None = None) -> Similarity | None:
    """With an `encoder`, it is checked to fit that one's states."""
    path = folder / _SIMILARITY
    if not path.exists():
        coarse = encoder and encoder.grains.get("coarse")
        return Similarity.of_grain(encoder.default_state, *coarse) if encoder and coarse else None
    content = read_json(path, SIMILARITY_FORMAT, lambda read: _registered("similarities", read.get("kind"), path))
    del content["format"]
    found = registry.find("similarities", content["kind"])
    kind = found if isinstance(found, type) else Similarity
    typed(content, kind if registry.is_ours(kind) else Similarity, path)
    advice = f"Fit it again with: wicexp evaluate model_dir={folder}"
    try:
        required = {name: content.pop(name) for name in ("state", "kind", "threshold")}
        fitted_on = {name: content.pop(name) for name in PROVENANCE_FIELDS if name in content}
        similarity: Similarity = kind(**required, **content).changed(**fitted_on)
        if not (
            math.isfinite(similarity.threshold) and (similarity.sharpness is None or is_positive(similarity.sharpness))
        ):
            raise ValueError("no threshold or slope")
        if encoder and registry.is_ours(found):
            similarity(np.ones((1, 2, sum(map(encoder.width, similarity.states)))))
    except (LookupError, TypeError, ValueError, WicexpError) as error:
        raise WicexpError(f"{path} is damaged, or belongs to another model. {advice}") from error
    return similarity


def load_classifier(folder: Path, device: str = "cpu") -> Classifier | None:
    if not (folder / _CLASSIFIER).exists():
        return None
    content = read_json(folder / _CLASSIFIER, CLASSIFIER_FORMAT)
    _require_unchanged(folder / _CLASSIFIER, content)
    with saved.damage_to(folder / _CLASSIFIER):
        with torch.device("meta"):
            network = TextCnn(**content["shape"])
        saved.fill(network, folder / _CLASSIFIER_WEIGHTS, _CLASSIFIER)
        low, high = typed(content["labels"], list[str], folder / _CLASSIFIER, "labels")
        return Classifier(network.to(device), (low, high))


def encoder_digest(folder: Path, encoder: Encoder | None = None) -> str:
    """Equal for two locations if they hold the same encoder, whatever their place and what was fitted there."""
    if encoder is None or (type(encoder) is BiLMEncoder and folder.is_dir()):
        return files_digest(folder / name for name in (CONFIG, VOCABULARY, WEIGHTS))
    return encoder.digest or fingerprint(encoder)


def can_save(encoder: Encoder) -> bool:
    """Whether a folder would give this very class back."""
    return type(encoder).to_folder is not Encoder.to_folder and bool(registry.name_of("encoders", type(encoder)))


def save_model(
    folder: Path,
    encoder: Encoder,
    similarity: Similarity | None,
    training: provenance.Provenance | None = None,
    classifier: Classifier | None = None,
) -> None:
    with atomic_folder(folder) as draft:
        _save_encoder(draft, encoder)
        _save_extras(draft, similarity, training, classifier)


def copy_model(
    source: Path,
    folder: Path,
    similarity: Similarity | None,
    classifier: Classifier | None = None,
    encoder: Encoder | None = None,
) -> None:
    """The same encoder with what was newly fitted, and the rest as it was. Weights are hard links where possible."""
    encoder = encoder or load_encoder(source)
    with atomic_folder(folder) as draft:
        if is_model_folder(source) and type(encoder) in (BiLMEncoder, StaticEncoder):
            for name in (CONFIG, VOCABULARY):
                shutil.copyfile(source / name, draft / name)
            saved.link(source / WEIGHTS, draft / WEIGHTS)
        else:
            _save_encoder(draft, encoder)
        training = provenance.load_provenance(source)
        _save_extras(draft, similarity or load_similarity(source), training, classifier or load_classifier(source))


def _registered(group: str, name: object, path: Path) -> type:
    if not isinstance(name, str) or not registry.is_registered(group, name):
        raise WicexpError(
            f"{path} names the kind {name!r:.80}, which is not among the registered {group}: "
            f"{', '.join(registry.registered(group))}. Install the package that provides it, or upgrade wicexp."
        )
    return registry.find(group, name)


def _save_encoder(folder: Path, encoder: Encoder) -> None:
    kind = next(filter(None, (registry.name_of("encoders", base) for base in type(encoder).__mro__)), None)
    if kind is None:
        raise WicexpError(f"The encoder {encoder.name} is not a registered kind, so no model folder can hold it.")
    entries = encoder.to_folder(folder) or {}
    write_json(folder / CONFIG, FORMAT, {"encoder": kind, **entries, _FILES: folder_checksums(folder)})


def _save_extras(
    folder: Path, similarity: Similarity | None, training: provenance.Provenance | None, classifier: Classifier | None
) -> None:
    if similarity:
        save_similarity(folder, similarity)
    if training:
        training.save(folder)
    if classifier:
        content = {"labels": classifier.labels, "shape": classifier.network.shape}
        saved.save_weights(folder / _CLASSIFIER_WEIGHTS, classifier.network.state_dict())
        files = {_CLASSIFIER_WEIGHTS: checksum(folder / _CLASSIFIER_WEIGHTS)}
        write_json(folder / _CLASSIFIER, CLASSIFIER_FORMAT, {**content, _FILES: files})
    saved.settle(folder)
