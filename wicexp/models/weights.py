"""What the kinds of encoder share in a model folder: weights as safetensors, a vocabulary and a tokeniser."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from wicexp.data.text.stored_forms import make_tokenizer, tokenizer_settings
from wicexp.data.text.tokenizer import VERSION, Tokenizer
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.files import typed

CONFIG, VOCABULARY, WEIGHTS = "config.json", "vocab.txt", "model.safetensors"


@dataclass
class _TokenizerEntry:
    version: int
    lowercase: bool
    ptb: bool = False
    lemmatize: bool = False


def save_words(folder: Path, vocabulary: Vocabulary, tokenizer: Tokenizer) -> dict[str, Any]:
    """Write the vocabulary, and give the tokeniser's entry for config.json."""
    vocabulary.save(folder / VOCABULARY)
    return {"tokenizer": {"version": VERSION, **tokenizer_settings(tokenizer)}}


def load_words(folder: Path, config: dict[str, Any], size: int) -> tuple[Vocabulary, Tokenizer]:
    if typed(config["tokenizer"], _TokenizerEntry, folder / CONFIG, "tokenizer").version > VERSION:
        raise WicexpError(f"{folder} needs a newer wicexp than this one.")
    vocabulary = Vocabulary.load(folder / VOCABULARY)
    if len(vocabulary) != size:
        raise WicexpError(
            f"{folder / VOCABULARY} has {len(vocabulary):,} tokens, but the model has {size:,}. Copy it again."
        )
    return vocabulary, make_tokenizer(config["tokenizer"])


def save_weights(path: Path, weights: dict[str, torch.Tensor]) -> None:
    with writing(path):
        save_file({name: tensor.cpu().contiguous() for name, tensor in weights.items()}, path)


def load_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        weights = load_file(path)
    except OSError as error:
        raise WicexpError(f"{path} is missing or unreadable. Copy the model folder again.") from error
    except SafetensorError as error:
        raise WicexpError(f"{path} is cut short or damaged. Copy the model folder again.") from error
    weights = {name: tensor.float() for name, tensor in weights.items()}
    if not all(tensor.sum().isfinite() for tensor in weights.values()):
        raise WicexpError(f"{path} is damaged: some of its numbers are NaN or infinite. Copy the model folder again.")
    return weights


def fill(network: torch.nn.Module, path: Path, description: str) -> None:
    try:
        network.load_state_dict(load_weights(path), assign=True)
    except RuntimeError as error:
        raise WicexpError(f"{path} belongs to another network than {description} describes.") from error


def link(source: Path, target: Path) -> None:
    """A hard link where the disk allows one, and else a copy."""
    try:
        target.hardlink_to(source.resolve())
    except OSError:
        shutil.copyfile(source, target)


def settle(folder: Path) -> None:
    """Put the newly written weights safely on disk. safetensors would also let only the owner read them."""
    for path in folder.rglob("*.safetensors"):
        if path.stat().st_nlink == 1:
            shutil.copymode(folder / CONFIG, path)
            with path.open("rb+") as file:
                os.fsync(file.fileno())


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except SafetensorError as error:
        raise WicexpError(f"Cannot write {path}: {error}.") from error


@contextmanager
def damage_to(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise WicexpError(f"{path} is damaged: {error}. Copy the model folder again.") from error
