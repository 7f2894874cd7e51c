"""The arguments that the commands which use a model share."""

import argparse
import os
import re
from pathlib import Path

from wicexp.api.loading import load
from wicexp.api.model import Model
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.similarity.fitted import GRAINS

MODEL_HELP = (
    "a model folder, the run folder around it, a word2vec or GloVe file, hf:NAME or elmo:SIZE "
    "(default: ready, the default model)"
)
_MOST_WORDS_IN_A_NAME = 4
_ENDS_IN_TEXT_SUFFIX = re.compile(r"\S\.(txt|text|md|csv|tsv|xlsx|jsonl?|gz|bz2|xz)$", re.IGNORECASE)
_ENDS_IN_ANY_SUFFIX = re.compile(r"\w\.[a-z]\w{1,7}$")


def model_parser(command: str, purpose: str, *, takes_model: bool = True) -> argparse.ArgumentParser:
    """Make a parser with the options that open a model. Without `takes_model`, the command finds the model itself."""
    parser = argparse.ArgumentParser(f"wicexp {command}", description=purpose)
    if takes_model:
        parser.add_argument("model", nargs="?", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--device", default="cpu", help="PyTorch's name for one, such as cuda (default: cpu)")
    parser.add_argument("--precision", default="32", help="for a transformer: 32 (default), bf16 or int8")
    parser.add_argument("--language", metavar="CODE", help="the text's language, such as en or de (default: detected)")
    add_config_dir(parser)
    return parser


def opened_model(options: argparse.Namespace) -> Model:
    """Load the model that the options of `model_parser` name."""
    return load(
        options.model,
        device=options.device,
        precision=options.precision,
        language=options.language,
        config_dir=options.config_dir,
    )


def model_files(options: argparse.Namespace) -> list[Path]:
    """Return the files and folders that the model is read from, which no output may change."""
    from wicexp.models import store

    return store.model_files(options.model or store.READY)


def is_model(argument: str) -> bool:
    """Whether an argument that might also be a word or a text names a model."""
    from wicexp.models import store

    return store.is_model(argument)


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    """Add the option --config-dir."""
    parser.add_argument(
        "--config-dir",
        action="append",
        metavar="FOLDER",
        help="for a model of your own: the folder that it was trained with",
    )


def add_grain(parser: argparse.ArgumentParser) -> None:
    """Add the option --grain."""
    parser.add_argument("--grain", choices=GRAINS, help="separate only unrelated senses, or all of WordNet's")


def count(text: str) -> int:
    """Parse an option that is a whole number above 0."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number above 0, not {text}")
    return int(text)


def span(text: str) -> tuple[int, int]:
    """Parse an option that is START:END."""
    match = re.fullmatch(r"(\d{1,12})[:,-](\d{1,12})", text)
    if not match:
        raise argparse.ArgumentTypeError(f"give START:END in characters, such as 4:8, not {text}")
    return int(match[1]), int(match[2])


def input_file(text: str) -> Path:
    """Parse the name of an input file, where - is standard input."""
    return user_path("/dev/stdin" if text == "-" else text)


def require_file(path: Path) -> None:
    """Refuse a mistyped name, before the time that loading the model takes."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises an error for a name that is too long.)
        raise WicexpError(f"{path}: no such file.")


def names_a_file(argument: str) -> bool:
    """Whether an argument that might also be a sentence is a file, or looks like the mistyped name of one."""
    path = input_file(argument)
    if argument and os.path.exists(path):  # noqa: PTH110
        return True
    if _ENDS_IN_TEXT_SUFFIX.search(argument):
        return len(argument.split()) <= _MOST_WORDS_IN_A_NAME
    if " " in argument:
        return "/" in argument and os.path.isdir(path.parent)  # noqa: PTH112
    has_folder = "/" in argument.replace("</", "")  # The slash of a closing mark, as in </t>, does not count.
    return has_folder or bool(_ENDS_IN_ANY_SUFFIX.search(argument))
