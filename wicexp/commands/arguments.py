"""What the commands that use a model share: their arguments, and output that appears whole or not at all."""

import argparse
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from wicexp.api import Model, load
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_file
from wicexp.report.table import csv_text
from wicexp.similarity.fitted import GRAINS

MODEL_HELP = "a model folder, the run folder around it, a word2vec or GloVe file, hf:NAME or elmo:SIZE"
_OPTIONAL = f"{MODEL_HELP} (default: the ready-made model)"


def model_parser(
    command: str, purpose: str, takes_model: bool = True, is_optional: bool = False
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"wicexp {command}", description=purpose)
    if takes_model:
        parser.add_argument(
            "model", nargs="?" if is_optional else None, metavar="MODEL", help=_OPTIONAL if is_optional else MODEL_HELP
        )
    parser.add_argument("--device", default="cpu", help="PyTorch's name for one, such as cuda (default: cpu)")
    parser.add_argument("--precision", default="32", help="for a transformer: 32 (default), bf16 or int8")
    return parser


def opened_model(options: argparse.Namespace) -> Model:
    return load(options.model, options.device, options.precision)


def add_grain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--grain", choices=GRAINS, help="part only unrelated senses, or all of WordNet's")


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number above 0, not {text}")
    return int(text)


def span(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,12})[:,-](\d{1,12})", text)):
        raise argparse.ArgumentTypeError(f"give START:END in characters, such as 4:8, not {text}")
    return int(match[1]), int(match[2])


def input_file(text: str) -> Path:
    return Path("/dev/stdin" if text == "-" else text).expanduser()


def check_files(source: Path, *outputs: Path | None) -> None:
    """Before any work."""
    if not source.exists():
        raise WicexpError(f"{source}: no such file.")
    named = [output.resolve() for output in outputs if output]
    if len(set(named)) < len(named):
        raise WicexpError("Two outputs have the same name. Give each its own.")
    for output in filter(None, outputs):
        if output.is_dir():
            raise WicexpError(f"{output} is a folder. Give a file's name.")
        if output.exists() and output.samefile(source):
            raise WicexpError(f"{output} is the input, and would be lost. Give another name for the output.")


@contextmanager
def whole_output(path: Path | None) -> Iterator[BinaryIO]:
    """The file at `path`, or else stdout. Either gets nothing unless the block ends well."""
    if path and str(path) != "-" and (path.is_file() or not path.exists()):
        with atomic_file(path.resolve() if path.is_symlink() else path) as file:
            yield file
        return
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        if path and str(path) != "-":  # A pipe or a device, which must not be replaced.
            with path.open("wb") as target:
                shutil.copyfileobj(spool, target)
        elif hasattr(sys.stdout, "buffer"):
            shutil.copyfileobj(spool, sys.stdout.buffer)
        else:
            shutil.copyfileobj(io.TextIOWrapper(spool, "utf-8", newline=""), sys.stdout)
        sys.stdout.flush()


def write_csv(path: Path | None, header: list[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    if path and path.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl"):
        raise WicexpError(f"The output is CSV, which the name {path.name} would hide. Give a name that ends in .csv.")
    rows = iter(rows)
    with whole_output(path) as file:
        file.write(csv_text([header]).encode())
        while some := list(islice(rows, 1000)):
            file.write(csv_text(some).encode(errors="replace"))
