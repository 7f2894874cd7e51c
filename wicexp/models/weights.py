"""Read and write the files that most model folders have: safetensors weights, a vocabulary and a tokeniser."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from wicexp.components import registry
from wicexp.data.text.stored_forms import make_tokenizer, tokenizer_settings
from wicexp.data.text.tokenizer import VERSION, Tokenizer
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.files import require_unchanged, typed

CONFIG = "config.json"
VOCABULARY = "vocab.txt"
WEIGHTS = "model.safetensors"
FILES_KEY = "files"
"""The key under which a JSON file stores the checksums of the other files in its folder."""
COPY_AGAIN = "Copy the model folder again."


class _TokenizerEntry(TypedDict):
    """The stored keys of a tokeniser."""

    version: int
    lowercase: bool
    ptb: NotRequired[bool]
    lemmatize: NotRequired[bool]


class VocabularyAndTokenizer(NamedTuple):
    """The two objects that convert text into a model's token ids."""

    vocabulary: Vocabulary
    tokenizer: Tokenizer


def registered_kind(group: str, name: object, path: Path) -> type:
    """Return the registered class or function that the file at `path` names. Nothing else is ever imported."""
    if not isinstance(name, str) or not registry.is_registered(group, name):
        raise WicexpError(
            f"{path} names the kind {name!r:.80}, which is not among the registered {group}: "
            f"{', '.join(registry.registered(group))}. Install the package that provides it, or upgrade wicexp."
        )
    return registry.find(group, name)


def require_stored_checksums(path: Path, content: dict[str, Any]) -> None:
    """Verify the checksums listed in `content`, the JSON file at `path`. Files of the first release list none."""
    checksums = typed(content.get(FILES_KEY, {}), dict[str, str], path, FILES_KEY)
    require_unchanged(path.parent, checksums, COPY_AGAIN)


def save_words(folder: Path, vocabulary: Vocabulary, tokenizer: Tokenizer) -> dict[str, Any]:
    """Write the vocabulary, and return the tokeniser's entry for config.json."""
    vocabulary.save(folder / VOCABULARY)
    return {"tokenizer": {"version": VERSION, **tokenizer_settings(tokenizer)}}


def load_words(folder: Path, config: dict[str, Any], size: int) -> VocabularyAndTokenizer:
    """Read what `save_words` wrote, for a model whose vocabulary must have `size` tokens."""
    entry = typed(config["tokenizer"], _TokenizerEntry, folder / CONFIG, "tokenizer")
    if entry["version"] > VERSION:
        raise WicexpError(f"{folder} needs a newer wicexp than this one.")
    vocabulary = Vocabulary.load(folder / VOCABULARY)
    if len(vocabulary) != size:
        raise WicexpError(
            f"{folder / VOCABULARY} has {len(vocabulary):,} tokens, but the model has {size:,}. Copy it again."
        )
    return VocabularyAndTokenizer(vocabulary, make_tokenizer(entry))


def save_weights(path: Path, weights: dict[str, torch.Tensor]) -> None:
    """Write tensors from any device as a safetensors file."""
    with writing(path):
        save_file({name: tensor.cpu().contiguous() for name, tensor in weights.items()}, path)


def read_tensors(path: Path) -> dict[str, torch.Tensor]:
    """Read a safetensors file, with each tensor in the type that it was stored in."""
    try:
        return load_file(path)
    except OSError as error:
        raise WicexpError(f"{path} is missing or unreadable. {COPY_AGAIN}") from error
    except SafetensorError as error:
        raise WicexpError(f"{path} is cut short or damaged. {COPY_AGAIN}") from error


def load_weights(path: Path) -> dict[str, torch.Tensor]:
    """Read a safetensors file as float32, and refuse numbers that are not finite."""
    weights = {name: tensor.float() for name, tensor in read_tensors(path).items()}
    # One NaN or infinity makes the sum non-finite, and a sum is cheaper than testing each number.
    if not all(tensor.sum().isfinite() for tensor in weights.values()):
        raise WicexpError(f"{path} is damaged: some of its numbers are NaN or infinite. {COPY_AGAIN}")
    return weights


def fill(network: torch.nn.Module, path: Path, description: str) -> None:
    """Load the weights at `path` into a network. `description` names the config file, for the error message."""
    try:
        network.load_state_dict(load_weights(path), assign=True)
    except RuntimeError as error:
        raise WicexpError(f"{path} belongs to another network than {description} describes.") from error


def link(source: Path, target: Path) -> None:
    """Make a hard link where the disk allows one, and a copy otherwise."""
    try:
        target.hardlink_to(source.resolve())
    except OSError:
        shutil.copyfile(source, target)


def settle(folder: Path) -> None:
    """Flush the newly written weights to disk, and give them the file permissions of config.json.

    By default, safetensors makes its files readable only by their owner.
    """
    for path in folder.rglob("*.safetensors"):
        is_hard_link = path.stat().st_nlink > 1
        if not is_hard_link:
            shutil.copymode(folder / CONFIG, path)
            with path.open("rb+") as file:
                os.fsync(file.fileno())


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of safetensors to write, as on a full disk, into a message that names `path`."""
    try:
        yield
    except SafetensorError as error:
        raise WicexpError(f"Cannot write {path}: {error}.") from error


@contextmanager
def damage_to(path: Path) -> Iterator[None]:
    """Report errors such as KeyError in the block as "`path` is damaged". Wrap code that uses the file's values."""
    try:
        yield
    except (KeyError, TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise WicexpError(f"{path} is damaged: {error}. {COPY_AGAIN}") from error
