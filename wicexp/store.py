"""The model folder: an encoder, and what was fitted on top of it. Also the other places that an encoder comes from.

A folder names the registered kind of its encoder and of its similarity. It never holds an import path.
"""

import os
import shutil
from dataclasses import asdict
from pathlib import Path

import torch

from wicexp import origin, registry
from wicexp.classifier import Classifier
from wicexp.encoders import saved
from wicexp.encoders.base import Encoder
from wicexp.encoders.bilm import BiLMEncoder
from wicexp.encoders.hf import open_hf
from wicexp.encoders.outside import as_encoder, fingerprint, names_a_kind, open_encoder
from wicexp.encoders.saved import CONFIG, VOCABULARY, WEIGHTS
from wicexp.encoders.static import StaticEncoder
from wicexp.encoders.vector_files import read_vectors
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_folder, files_digest, read_json, write_json
from wicexp.nn.heads import TextCnn
from wicexp.similarity.fitted import Similarity

FORMAT = 3
"""Format 1 has only the word-level biLM, and format 2 no lemmatised models."""
SIMILARITY_FORMAT = 4
"""Format 1 has no calibration, format 2 no combination, and format 3 only wicexp's own kinds, for which it is kept."""
CLASSIFIER_FORMAT = 1
_SIMILARITY, _CLASSIFIER, _CLASSIFIER_WEIGHTS = "similarity.json", "classifier.json", "classifier.safetensors"
_HUB = "hf:"


def find_model(location: str | os.PathLike[str]) -> Path:
    """Find a model folder or the run folder around it, a file of word vectors, or a Hugging Face folder.

    What names no file, such as hf:NAME or py:module.Name, comes back as it is.
    """
    name = os.fspath(location)
    path = Path(name.removeprefix(_HUB)).expanduser()
    if not ((path / CONFIG).is_file() if name.startswith(_HUB) else path.exists()):
        if names_a_kind(name):
            return Path(name)
        raise WicexpError(f"{location}: no such model folder. Training writes one to run_dir/model.")
    if path.is_file():
        return find_model(path.parent) if path.name in (CONFIG, WEIGHTS) else path
    for folder in (path, path / "model"):
        if (folder / CONFIG).is_file():
            return folder
    raise WicexpError(f"{location} is not a model folder: it has no {CONFIG}. Training writes one to run_dir/model.")


def refuse_overlap(model: Path, run: Path) -> None:
    """A run never changes the model that it reads."""
    if run.resolve().is_relative_to(model.resolve()) or (run / "model").resolve() == model.resolve():
        raise WicexpError(f"run_dir {run} would change the model in {model}. Give a run_dir outside it.")


def is_model_folder(location: Path) -> bool:
    try:
        return location.is_dir() and b'"model_type"' not in (location / CONFIG).read_bytes()
    except OSError:
        return True  # Reading it will say what is wrong.


def load_encoder(folder: Path, device: str = "cpu", offline: bool = False) -> Encoder:
    """The weights are memory-mapped, so on a CPU the rows that are never used are never read."""
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise WicexpError(f"Cannot use device={device!r}: {str(error).splitlines()[0]}") from error
    if folder.is_file():
        return read_vectors(folder)
    if not folder.is_dir():
        name = folder.as_posix()
        return open_encoder(name if names_a_kind(name) else _HUB + name, device, offline)
    if not is_model_folder(folder):
        return open_hf(str(folder), None, device)
    config = read_json(folder / CONFIG, FORMAT)
    kind = _registered("encoders", config.get("encoder"), folder / CONFIG)
    if not hasattr(kind, "from_folder"):
        raise WicexpError(f"{folder} holds an encoder of the kind {config['encoder']}, which has no from_folder.")
    return as_encoder(kind.from_folder(folder, config, device=device, offline=offline))


def load_similarity(folder: Path) -> Similarity | None:
    path = folder / _SIMILARITY
    if not path.exists():
        return None
    content = read_json(path, SIMILARITY_FORMAT)
    del content["format"]
    kind = _registered("similarities", content.get("kind"), path)
    try:
        required = {name: content.pop(name) for name in ("state", "kind", "threshold")}
        return (kind if isinstance(kind, type) else Similarity)(**required, **content)
    except (KeyError, TypeError) as error:
        raise WicexpError(f"{path} is damaged. Fit it again with: wicexp evaluate model_dir={folder}") from error


def load_classifier(folder: Path, device: str = "cpu") -> Classifier | None:
    if not (folder / _CLASSIFIER).exists():
        return None
    content = read_json(folder / _CLASSIFIER, CLASSIFIER_FORMAT)
    with saved.damage_to(folder / _CLASSIFIER):
        with torch.device("meta"):
            network = TextCnn(**content["shape"])
        saved.fill(network, folder / _CLASSIFIER_WEIGHTS, _CLASSIFIER)
        low, high = content["labels"]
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
    training: origin.Origin | None = None,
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
        training = origin.load_origin(source)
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
    write_json(folder / CONFIG, FORMAT, {"encoder": kind, **(encoder.to_folder(folder) or {})})


def _save_extras(
    folder: Path, similarity: Similarity | None, training: origin.Origin | None, classifier: Classifier | None
) -> None:
    if similarity:
        is_ours = registry.is_ours(registry.find("similarities", similarity.kind))
        write_json(folder / _SIMILARITY, 3 if is_ours else SIMILARITY_FORMAT, asdict(similarity))
    if training:
        training.save(folder)
    if classifier:
        content = {"labels": classifier.labels, "shape": classifier.network.shape}
        write_json(folder / _CLASSIFIER, CLASSIFIER_FORMAT, content)
        saved.save_weights(folder / _CLASSIFIER_WEIGHTS, classifier.network.state_dict())
    saved.settle(folder)
