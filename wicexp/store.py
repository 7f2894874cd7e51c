"""The model folder: an encoder, and what was fitted on top of it. Also the other places that an encoder comes from."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from wicexp import origin
from wicexp.classifier import Classifier
from wicexp.encoders.base import Encoder
from wicexp.encoders.bilm import BiLMEncoder
from wicexp.encoders.hf import HfEncoder, open_hf
from wicexp.encoders.static import StaticEncoder
from wicexp.encoders.vector_files import read_vectors
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_folder, files_digest, read_json, write_json
from wicexp.nn.bilm import Architecture, BiLM
from wicexp.nn.heads import TextCnn
from wicexp.similarity.combined import Combination
from wicexp.similarity.fitted import Similarity
from wicexp.text.ptb import make_tokenizer, tokenizer_settings
from wicexp.text.tokenizer import VERSION as TOKENIZER_VERSION
from wicexp.text.vocabulary import Vocabulary

FORMAT = 3
"""Format 1 has only the word-level biLM, and format 2 no lemmatised models."""
SIMILARITY_FORMAT = 3
"""Format 1 has no calibration, and format 2 no combination."""
CLASSIFIER_FORMAT = 1
_CONFIG, _VOCABULARY, _WEIGHTS, _SIMILARITY = "config.json", "vocab.txt", "model.safetensors", "similarity.json"
_CLASSIFIER, _CLASSIFIER_WEIGHTS, _HF_FOLDER = "classifier.json", "classifier.safetensors", "hf"
_HUB = "hf:"


def find_model(location: str | os.PathLike[str]) -> Path:
    """A model folder or the run folder around it, a file of word vectors, a Hugging Face folder, or hf:NAME."""
    name = os.fspath(location)
    path = Path(name.removeprefix(_HUB)).expanduser()
    if name.startswith(_HUB) and not (path / _CONFIG).is_file():
        return Path(name)
    if not path.exists():
        raise WicexpError(f"{location}: no such model folder. Training writes one to run_dir/model.")
    if path.is_file():
        return find_model(path.parent) if path.name in (_CONFIG, _WEIGHTS) else path
    for folder in (path, path / "model"):
        if (folder / _CONFIG).is_file():
            return folder
    raise WicexpError(f"{location} is not a model folder: it has no {_CONFIG}. Training writes one to run_dir/model.")


def refuse_overlap(model: Path, run: Path) -> None:
    """A run never changes the model that it reads."""
    if run.resolve().is_relative_to(model.resolve()) or (run / "model").resolve() == model.resolve():
        raise WicexpError(f"run_dir {run} would change the model in {model}. Give a run_dir outside it.")


def _is_model_folder(location: Path) -> bool:
    try:
        return location.is_dir() and b'"model_type"' not in (location / _CONFIG).read_bytes()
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
        name, _, revision = folder.as_posix().removeprefix(_HUB).partition("@")
        return open_hf(name, revision or None, device, offline)
    if not _is_model_folder(folder):
        return open_hf(str(folder), None, device)
    config = read_json(folder / _CONFIG, FORMAT)
    with _damage_to(folder / _CONFIG):
        if config["encoder"] == "hf":
            name = config["name"] if config["revision"] else str(folder / _HF_FOLDER)
            if not (config["revision"] or Path(name).is_dir()):
                raise WicexpError(f"{name} is missing. Copy the model folder again.")
            return open_hf(name, config["revision"], device, offline)
        if config["encoder"] not in ("bilm", "static") or config["tokenizer"]["version"] > TOKENIZER_VERSION:
            raise WicexpError(f"{folder} needs a newer wicexp than this one.")
        tokenizer, vocabulary = make_tokenizer(config["tokenizer"]), Vocabulary.load(folder / _VOCABULARY)
        if config["encoder"] == "static":
            vectors = _load_weights(folder / _WEIGHTS)["vectors"].numpy()
            _check_size(folder, vocabulary, len(vectors))
            return StaticEncoder(vectors, vocabulary, tokenizer, config["random_unknowns"])
        with torch.device("meta"):
            network = BiLM(Architecture(**config["architecture"]))
        _check_size(folder, vocabulary, network.architecture.vocabulary_size)
        _fill(network, folder / _WEIGHTS, _CONFIG)
        return BiLMEncoder(network.to(device), vocabulary, tokenizer, config["max_length"])


def load_similarity(folder: Path) -> Similarity | None:
    path = folder / _SIMILARITY
    if not path.exists():
        return None
    content = read_json(path, SIMILARITY_FORMAT)
    del content["format"]
    try:
        return (Combination if content.get("kind") == "best" else Similarity)(**content)
    except TypeError as error:
        raise WicexpError(f"{path} is damaged. Fit it again with: wicexp evaluate model_dir={folder}") from error


def load_classifier(folder: Path, device: str = "cpu") -> Classifier | None:
    if not (folder / _CLASSIFIER).exists():
        return None
    content = read_json(folder / _CLASSIFIER, CLASSIFIER_FORMAT)
    with _damage_to(folder / _CLASSIFIER):
        with torch.device("meta"):
            network = TextCnn(**content["shape"])
        _fill(network, folder / _CLASSIFIER_WEIGHTS, _CLASSIFIER)
        low, high = content["labels"]
        return Classifier(network.to(device), (low, high))


def encoder_digest(folder: Path, encoder: Encoder | None = None) -> str:
    """Equal for two locations if they hold the same encoder, whatever their place and what was fitted there."""
    if encoder is None or isinstance(encoder, BiLMEncoder):
        return files_digest(folder / name for name in (_CONFIG, _VOCABULARY, _WEIGHTS))
    return str(encoder.digest)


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
        if _is_model_folder(source) and not isinstance(encoder, HfEncoder):
            for name in (_CONFIG, _VOCABULARY):
                shutil.copyfile(source / name, draft / name)
            _link(source / _WEIGHTS, draft / _WEIGHTS)
        else:
            _save_encoder(draft, encoder)
        training = origin.load_origin(source)
        _save_extras(draft, similarity or load_similarity(source), training, classifier or load_classifier(source))


def _save_encoder(folder: Path, encoder: Encoder) -> None:
    config: dict[str, Any]
    if isinstance(encoder, HfEncoder) and encoder.is_tuned:
        write_json(folder / _CONFIG, FORMAT, {"encoder": "hf", "name": _HF_FOLDER, "revision": None})
        with _writing(folder / _HF_FOLDER):
            encoder.save(folder / _HF_FOLDER)
        for file in (folder / _HF_FOLDER).iterdir():
            _settle(file, folder / _CONFIG)
        return
    if isinstance(encoder, HfEncoder):
        name = encoder.name if encoder.revision else Path(encoder.name).resolve().name
        write_json(folder / _CONFIG, FORMAT, {"encoder": "hf", "name": name, "revision": encoder.revision})
        if not encoder.revision:
            (folder / _HF_FOLDER).mkdir()
            for file in encoder.files:  # Copies, since training may later write over the originals in place.
                (_link if Path(encoder.name).name == _HF_FOLDER else shutil.copyfile)(
                    file, folder / _HF_FOLDER / file.name
                )
        return
    if isinstance(encoder, StaticEncoder):
        config = {"encoder": "static", "random_unknowns": encoder.random_unknowns}
        weights = {"vectors": torch.from_numpy(encoder.vectors)}
    else:
        assert isinstance(encoder, BiLMEncoder)
        architecture, weights = asdict(encoder.network.architecture), encoder.network.state_dict()
        config = {"encoder": "bilm", "architecture": architecture, "max_length": encoder.max_length}
    config["tokenizer"] = {"version": TOKENIZER_VERSION, **tokenizer_settings(encoder.tokenizer)}
    write_json(folder / _CONFIG, FORMAT, config)
    encoder.vocabulary.save(folder / _VOCABULARY)
    _save_weights(folder / _WEIGHTS, weights)


def _save_extras(
    folder: Path, similarity: Similarity | None, training: origin.Origin | None, classifier: Classifier | None
) -> None:
    if similarity:
        write_json(folder / _SIMILARITY, SIMILARITY_FORMAT, asdict(similarity))
    if training:
        training.save(folder)
    if classifier:
        content = {"labels": classifier.labels, "shape": classifier.network.shape}
        write_json(folder / _CLASSIFIER, CLASSIFIER_FORMAT, content)
        _save_weights(folder / _CLASSIFIER_WEIGHTS, classifier.network.state_dict())


def _link(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source.resolve())
    except OSError:
        shutil.copyfile(source, target)


def _save_weights(path: Path, weights: dict[str, torch.Tensor]) -> None:
    with _writing(path):
        save_file({name: tensor.cpu().contiguous() for name, tensor in weights.items()}, path)
    _settle(path, path.with_name(_CONFIG))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except SafetensorError as error:
        raise WicexpError(f"Cannot write {path}: {error}.") from error


def _settle(path: Path, like: Path) -> None:
    shutil.copymode(like, path)  # safetensors would let only the owner read it.
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _load_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        return load_file(path)
    except OSError as error:
        raise WicexpError(f"{path} is missing or unreadable. Copy the model folder again.") from error
    except SafetensorError as error:
        raise WicexpError(f"{path} is cut short or damaged. Copy the model folder again.") from error


def _fill(network: torch.nn.Module, path: Path, description: str) -> None:
    try:
        network.load_state_dict(_load_weights(path), assign=True)
    except RuntimeError as error:
        raise WicexpError(f"{path} belongs to another network than {description} describes.") from error


def _check_size(folder: Path, vocabulary: Vocabulary, size: int) -> None:
    if len(vocabulary) != size:
        raise WicexpError(
            f"{folder / _VOCABULARY} has {len(vocabulary):,} tokens, but the model has {size:,}. Copy it again."
        )


@contextmanager
def _damage_to(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise WicexpError(f"{path} is damaged: {error}. Copy the model folder again.") from error
