"""The model folder: config.json, vocab.txt, model.safetensors and, once one is fitted, similarity.json."""

import os
import shutil
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from wicexp import origin, text
from wicexp.encoders.bilm import BiLMEncoder
from wicexp.errors import WicexpError
from wicexp.files import atomic_folder, files_digest, read_json, write_json
from wicexp.nn.bilm import Architecture, BiLM
from wicexp.similarity.fitted import Similarity
from wicexp.vocab import Vocabulary

FORMAT = 1
SIMILARITY_FORMAT = 2
"""Format 1 has no calibration."""
_CONFIG, _VOCABULARY, _WEIGHTS, _SIMILARITY = "config.json", "vocab.txt", "model.safetensors", "similarity.json"


def find_model(location: str | os.PathLike[str]) -> Path:
    """The model folder at `location`, which may also be the run folder around it."""
    path = Path(location).expanduser()
    if not path.exists():
        raise WicexpError(f"{location}: no such model folder. Training writes one to run_dir/model.")
    for folder in (path, path / "model"):
        if (folder / _CONFIG).is_file():
            return folder
    raise WicexpError(f"{location} is not a model folder: it has no {_CONFIG}. Training writes one to run_dir/model.")


def save_model(
    folder: Path, encoder: BiLMEncoder, similarity: Similarity | None, training: origin.Origin | None = None
) -> None:
    config = {
        "encoder": "bilm",
        "architecture": asdict(encoder.network.architecture),
        "tokenizer": {"version": text.VERSION, **asdict(encoder.tokenizer)},
        "max_length": encoder.max_length,
    }
    weights = {name: tensor.cpu().contiguous() for name, tensor in encoder.network.state_dict().items()}
    with atomic_folder(folder) as draft:
        write_json(draft / _CONFIG, FORMAT, config)
        encoder.vocabulary.save(draft / _VOCABULARY)
        try:
            save_file(weights, draft / _WEIGHTS)
        except SafetensorError as error:
            raise WicexpError(f"Cannot write {folder / _WEIGHTS}: {error}.") from error
        shutil.copymode(draft / _CONFIG, draft / _WEIGHTS)  # safetensors would let only the owner read it.
        with (draft / _WEIGHTS).open("rb+") as file:
            os.fsync(file.fileno())
        _save_extras(draft, similarity, training)


def copy_model(source: Path, folder: Path, similarity: Similarity) -> None:
    """The same encoder with another similarity. The weights are a hard link where the disk allows one."""
    with atomic_folder(folder) as draft:
        for name in (_CONFIG, _VOCABULARY):
            shutil.copyfile(source / name, draft / name)
        try:
            (draft / _WEIGHTS).hardlink_to((source / _WEIGHTS).resolve())
        except OSError:
            shutil.copyfile(source / _WEIGHTS, draft / _WEIGHTS)
        _save_extras(draft, similarity, origin.load_origin(source))


def _save_extras(folder: Path, similarity: Similarity | None, training: origin.Origin | None) -> None:
    if similarity:
        write_json(folder / _SIMILARITY, SIMILARITY_FORMAT, asdict(similarity))
    if training:
        training.save(folder)


def load_encoder(folder: Path, device: str = "cpu") -> BiLMEncoder:
    """The weights are memory-mapped, so on a CPU the rows that are never used are never read."""
    config = read_json(folder / _CONFIG, FORMAT)
    try:
        if config["encoder"] != "bilm" or config["tokenizer"]["version"] > text.VERSION:
            raise WicexpError(f"{folder} needs a newer wicexp than this one.")
        tokenizer, max_length = text.Tokenizer(config["tokenizer"]["lowercase"]), config["max_length"]
        with torch.device("meta"):
            network = BiLM(Architecture(**config["architecture"]))
    except (KeyError, TypeError, ValueError) as error:
        raise WicexpError(f"{folder / _CONFIG} is damaged: {error}. Copy the model folder again.") from error
    vocabulary, size = Vocabulary.load(folder / _VOCABULARY), network.architecture.vocabulary_size
    if len(vocabulary) != size:
        raise WicexpError(
            f"{folder / _VOCABULARY} has {len(vocabulary):,} tokens, but the model has {size:,}. Copy it again."
        )
    try:
        network.load_state_dict(load_file(folder / _WEIGHTS), assign=True)
    except OSError as error:
        raise WicexpError(f"{folder / _WEIGHTS} is missing or unreadable. Copy the model folder again.") from error
    except SafetensorError as error:
        raise WicexpError(f"{folder / _WEIGHTS} is cut short or damaged. Copy the model folder again.") from error
    except RuntimeError as error:
        raise WicexpError(f"{folder / _WEIGHTS} belongs to another network than {_CONFIG} describes.") from error
    try:
        network.to(device)
    except (RuntimeError, AssertionError) as error:
        raise WicexpError(f"Cannot use device={device!r}: {str(error).splitlines()[0]}") from error
    return BiLMEncoder(network, vocabulary, tokenizer, max_length)


def load_similarity(folder: Path) -> Similarity | None:
    path = folder / _SIMILARITY
    if not path.exists():
        return None
    content = read_json(path, SIMILARITY_FORMAT)
    del content["format"]
    try:
        return Similarity(**content)
    except TypeError as error:
        raise WicexpError(f"{path} is damaged. Fit it again with: wicexp evaluate model_dir={folder}") from error


def encoder_digest(folder: Path) -> str:
    """Equal for two folders if they hold the same encoder, whatever their place and similarity."""
    return files_digest(folder / name for name in (_CONFIG, _VOCABULARY, _WEIGHTS))
