"""Find, download and open the published files of ELMo: weights in HDF5, with options in JSON beside them."""

import zipfile
from pathlib import Path

import torch

from wicexp.data.datasets import open_unpacked
from wicexp.data.paths import default_cache_folder
from wicexp.errors import WicexpError
from wicexp.io.download import fetch
from wicexp.models.elmo.network import Elmo
from wicexp.models.elmo.shapes import read_options

ADDRESS = "https://s3-us-west-2.amazonaws.com/allennlp/models/elmo"
PUBLISHED_MODELS = {
    "small": "2x1024_128_2048cnn_1xhighway",
    "medium": "2x2048_256_2048cnn_1xhighway",
    "original": "2x4096_512_2048cnn_2xhighway",
    "original_5.5B": "2x4096_512_2048cnn_2xhighway_5.5B",
}
"""The name of each model's files."""

_SUFFIXES = (".hdf5", ".h5")
_MANY_LANGS_FILES = {"encoder.pkl", "token_embedder.pkl"}


def download_elmo(model: str, *, offline: bool) -> Path:
    """Fetch one of the `PUBLISHED_MODELS` into the cache. Return the path of the weights file."""
    name = PUBLISHED_MODELS[model]

    def fetch_file(file: str) -> Path:
        path = default_cache_folder() / "elmo" / file
        return fetch(f"ELMo ({model})", f"{ADDRESS}/{name}/{file}", path, "", offline=offline)

    fetch_file(f"elmo_{name}_options.json")
    return fetch_file(f"elmo_{name}_weights.hdf5")


def refuse_many_langs(path: Path) -> None:
    """Refuse a model of ELMoForManyLangs, zipped or unpacked. NLPL hosts these PyTorch pickles beside HDF5 models."""
    names = [entry.name for entry in path.iterdir()] if path.is_dir() else _names_in_zip(path)
    if _MANY_LANGS_FILES.issubset(names):
        raise WicexpError(
            f"{path} is a model of ELMoForManyLangs, which wicexp does not read. "
            "Give an ELMo whose weights are in HDF5, such as model.hdf5 with its options.json."
        )


def is_elmo_file(path: Path) -> bool:
    """Say whether a file is named as HDF5, or is a zip that holds such a file."""
    return path.suffix.lower() in _SUFFIXES or any(name.endswith(_SUFFIXES) for name in _names_in_zip(path))


def weights_in(folder: Path) -> Path | None:
    """Return a folder's HDF5 file, or None. Among several files, prefer a name that ends in `weights` or `model`."""
    files = sorted(path for path in folder.iterdir() if path.suffix in _SUFFIXES and not path.name.startswith("."))
    named_as_weights = [path for path in files if path.stem.endswith(("weights", "model"))]
    candidates = named_as_weights or files
    if len(candidates) > 1:
        raise WicexpError(f"{folder} has several files of weights. Name one, such as {candidates[0]}.")
    return candidates[0] if candidates else None


def read_elmo(path: Path) -> Elmo:
    """Open a file of weights whose options file is in the same folder, or a zip with both files."""
    from wicexp.models.elmo.hdf5 import read_state_dict  # h5py is an extra.

    with open_unpacked([path]) as location:
        weights_path = weights_in(location) if location.is_dir() else location
        if not weights_path:
            raise WicexpError(f"{location} has no file of weights at its top, such as model.hdf5.")
        options_path = _options_beside(weights_path)
        shape = read_options(options_path)
        with torch.device("meta"):
            network = Elmo(shape)
        try:
            network.load_state_dict(read_state_dict(weights_path, shape, options_path), assign=True)
        except (OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
            raise WicexpError(
                f"{weights_path} is cut short or is not HDF5. Delete it, and download it again."
            ) from error
    return network


def _names_in_zip(path: Path) -> list[str]:
    """Return the names of a zip's files without their folders, or nothing for any other file."""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        return [Path(name).name for name in archive.namelist()]


def _options_beside(weights_path: Path) -> Path:
    """Find the options file of a weights file: `x_options.json` for `x_weights.hdf5`, or else `options.json`."""
    matching_name = weights_path.stem.replace("weights", "options") + ".json"
    names = [matching_name]
    if matching_name != "options.json":
        names.append("options.json")
    for name in names:
        if weights_path.with_name(name).is_file():
            return weights_path.with_name(name)
    raise WicexpError(f"{weights_path} has no options beside it. Put its {' or '.join(names)} in the same folder.")
