"""Find and open what `model_dir` names: a model folder, word vectors, ELMo weights, hf:NAME or py:module.Name."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from wicexp.components import registry, user_modules
from wicexp.components.checks import require_one_of
from wicexp.components.user_code import source_files
from wicexp.data.datasets import BUNDLED
from wicexp.data.paths import Paths, user_path
from wicexp.errors import WicexpError
from wicexp.models.custom.encoder import names_a_kind, open_encoder
from wicexp.models.elmo.encoder import ElmoEncoder
from wicexp.models.elmo.files import is_elmo_file, refuse_many_langs, weights_in
from wicexp.models.encoder import Encoder
from wicexp.models.hf.encoder import HfEncoder, open_hf
from wicexp.models.language_check import READY_MULTILINGUAL
from wicexp.models.static.vector_files import read_vectors
from wicexp.models.store.folder import is_model_folder, open_model_folder
from wicexp.models.store.hub import download_model_folder
from wicexp.models.weights import CONFIG, WEIGHTS
from wicexp.nn.devices import usable_device

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]

PRECISIONS = ("32", "bf16", "int8")
READY = "ready"
"""The name of the default model. Its folder in the package holds the model for English."""
BUNDLED_MODELS = (READY, READY_MULTILINGUAL)
_HUB_PREFIX = "hf:"
_MODEL_IN_RUN = "model"
"""The model folder's name within a run folder."""


def use_config_dir(config_dir: Location | Sequence[Location] | None) -> None:
    """Look for the user's own models in these folders from now on. None keeps the current folders."""
    if not config_dir:
        return
    locations = [config_dir] if isinstance(config_dir, str | os.PathLike) else config_dir
    folders = [user_path(location).resolve() for location in locations]
    for folder in folders:
        if not folder.is_dir():
            raise WicexpError(f"config_dir {folder}: no such folder.")
    user_modules.start_job(folders)


def find_model(location: Location) -> Path:
    """Return the path of a model folder, a file of word vectors or ELMo weights, or a Hugging Face folder.

    A run folder resolves to the model folder inside it. A name that is not a path, such as hf:NAME or py:module.Name,
    is returned unchanged, as a `Path`.
    """
    name = os.fspath(location)
    path = BUNDLED / name if name in BUNDLED_MODELS else user_path(name.removeprefix(_HUB_PREFIX))
    # hf:NAME means a local folder only if that folder has a config.json. Otherwise NAME is looked up on the hub.
    is_on_disk = (path / CONFIG).is_file() if name.startswith(_HUB_PREFIX) else path.exists()
    if not is_on_disk:
        if names_a_kind(name):
            return Path(name)
        raise WicexpError(f"{location}: no such model folder. Training writes one to run_dir/model.")
    refuse_many_langs(path)
    if path.is_file():
        _refuse_checkpoint(path)
        is_file_of_model_folder = path.name in (CONFIG, WEIGHTS)
        return find_model(path.parent) if is_file_of_model_folder else path
    has_elmo_options = any(path.glob("*options.json"))
    if has_elmo_options:
        elmo_weights = weights_in(path)
        if elmo_weights:
            return elmo_weights
    for folder in (path, path / _MODEL_IN_RUN):
        if (folder / CONFIG).is_file():
            return folder
    raise WicexpError(f"{location} is not a model folder: it has no {CONFIG}. Training writes one to run_dir/model.")


def fetch_model(location: Location, paths: Paths) -> Path:
    """Do what `find_model` does, and also download a model folder that hf:USER/NAME names."""
    path = find_model(location)
    name = path.as_posix()
    if not name.startswith(_HUB_PREFIX):
        return path
    return download_model_folder(name.removeprefix(_HUB_PREFIX), paths) or path


def _refuse_checkpoint(path: Path) -> None:
    """If `path` is a training checkpoint, raise an error that says which model folder to give instead."""
    if path.suffix != ".ckpt":
        return
    run_folder = path.parent.parent
    if (run_folder / _MODEL_IN_RUN / CONFIG).is_file():
        remedy = f"Give the run's model folder instead: {run_folder / _MODEL_IN_RUN}"
    else:
        remedy = "Repeat the training command with the same run_dir until it ends, and then give run_dir/model."
    raise WicexpError(f"{path} is a checkpoint, which serves only to resume its training run. {remedy}")


def is_model(argument: str) -> bool:
    """Say whether a command's argument names a model, and not a word or a text."""
    # Unlike Path.is_file, os.path.isfile does not raise for a text that is too long to be a file name.
    is_checkpoint = argument.endswith(".ckpt") and os.path.isfile(argument)  # noqa: PTH113
    if argument in BUNDLED_MODELS or is_checkpoint:
        return True
    kind, colon, _ = argument.partition(":")
    looks_like_prefixed_name = bool(colon) and " " not in argument  # Such as hf:NAME, and not "Note: a text".
    if looks_like_prefixed_name and names_a_kind(argument):
        return True
    # A bare name counts only for a user's kind, since built-in kinds have names that are also words, such as "static".
    if registry.is_registered("encoders", kind) and not registry.is_builtin(registry.registered("encoders")[kind]):
        return True
    try:
        return find_model(argument).exists()
    except (WicexpError, OSError):
        return False


def model_files(location: Location) -> list[Path]:
    """Return the files and folders on this machine that a model is read from."""
    path = find_model(location)
    if str(path).startswith(registry.PYTHON):
        component = registry.import_component(str(path), label=str(path))
        return source_files(component)
    if path.is_file() and is_elmo_file(path):
        return [path, *path.parent.glob("*options*.json")]
    return [path]


def refuse_overlap(model: Path, run: Path) -> None:
    """Refuse a run folder in which a run would change the model that it reads."""
    is_inside_model = run.resolve().is_relative_to(model.resolve())
    would_replace_model = (run / _MODEL_IN_RUN).resolve() == model.resolve()
    if is_inside_model or would_replace_model:
        raise WicexpError(f"run_dir {run} would change the model in {model}. Give a run_dir outside it.")


def load_encoder(location: Path, device: str = "cpu", *, offline: bool = False, precision: str = "32") -> Encoder:
    """Open the encoder at a location that `fetch_model` gave."""
    require_one_of("precision", precision, PRECISIONS)
    encoder = _open_location(location, usable_device(device), offline=offline, precision=precision)
    base_encoder = getattr(encoder, "base", encoder)  # A sense-tuned encoder wraps a base encoder.
    if encoder.precision != precision and not isinstance(base_encoder, HfEncoder):
        log.warning(f"precision={precision} has no effect on {location}: only Hugging Face models have a choice.")
    return encoder


def _open_location(location: Path, device: str, *, offline: bool, precision: str) -> Encoder:
    """Choose the loader by what `location` is: a file, a name that is not on disk, or a folder."""
    if location.is_file():
        if is_elmo_file(location):
            return ElmoEncoder.from_name(str(location.absolute()), device=device, offline=offline)
        return read_vectors(location)
    if not location.is_dir():
        name = location.as_posix()
        if not names_a_kind(name):
            name = _HUB_PREFIX + name
        return open_encoder(name, device, offline=offline, precision=precision)
    if is_model_folder(location):
        return open_model_folder(location, device=device, offline=offline, precision=precision)
    return open_hf(str(location), device=device, offline=offline, precision=precision)
