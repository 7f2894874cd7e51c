"""Check, before a command does any work, that no output would overwrite an input or another file of the user's."""

import fnmatch
import glob
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from itertools import combinations, takewhile
from pathlib import Path

from wicexp.errors import WicexpError

_STAMP_REACH = 1 << 16
"""How many bytes at the start of a file are searched for a stamp (see `stamp_for`)."""


def check_outputs(
    files: Iterable[Path | None], inputs: Iterable[Path | None], folders: Iterable[Path | None] = ()
) -> None:
    """Refuse outputs that would replace an input or each other, or that a later run would read as input.

    Args:
        files: Every file that the command writes, whether the user named it or wicexp did. None is ignored.
        inputs: Every file, folder or glob that the command reads.
        folders: The folders that the command fills.
    """
    output_files = [path for path in files if path and not is_stream(path)]
    output_folders = [path for path in folders if path]
    outputs = [*output_files, *output_folders]
    for path in output_files:
        if path.is_dir():
            raise WicexpError(f"{path} is a folder. Give a file's name.")
    for source in filter(None, inputs):
        _refuse_harm_to(source, outputs)
    for first, second in combinations(outputs, 2):
        if _real(first) == _real(second):
            raise WicexpError(f"Two outputs have the same name, {first}. Give each its own.")
    parent_folders = [path.parent for path in output_files]
    real_output_files = {_real(path) for path in output_files}
    for folder in [*output_folders, *parent_folders]:
        for ancestor in (folder, *folder.parents):
            if os.path.isfile(ancestor) or _real(ancestor) in real_output_files:  # noqa: PTH113
                raise WicexpError(f"{ancestor} is a file, so it cannot hold an output. Give a folder.")


def is_stream(path: Path) -> bool:
    """Tell whether the path is standard output, a pipe or a device. A stream is written to, and never replaced."""
    if str(path) in ("-", "/dev/stdout"):
        return True
    return os.path.exists(path) and not (path.is_file() or path.is_dir())  # noqa: PTH110 (Path.exists may raise.)


def stamp_for(*fingerprints: str | bytes) -> str:
    """Make a *stamp*: a short hash of the inputs, to embed in an output file.

    A later run that finds the stamp knows that wicexp made the file from the same inputs.
    """
    digest = hashlib.sha256(ascii(fingerprints).encode()).hexdigest()
    return f"wicexp-{digest[:16]}"


def has_stamp(path: Path, stamp: str) -> bool:
    """Tell whether there is a file at `path` with this stamp near its start."""
    try:
        with path.open("rb") as file:
            return stamp.encode() in file.read(_STAMP_REACH)
    except OSError:
        return False


def may_replace(path: Path, stamp: str) -> bool:
    """Tell whether wicexp may write to a default path: either nothing is there, or the file there has this stamp."""
    return not os.path.lexists(path) or has_stamp(path, stamp)


def file_name_for(word: str) -> str:
    """Return a word in a form that is safe in a file's name."""
    return re.sub(r"[^\w-]", "_", word)[:50]


def numbered_names(path: Path) -> Iterator[Path]:
    """Yield the path itself, and then NAME-2, NAME-3 and so on, with the same suffix."""
    yield path
    number = 2
    while True:
        yield path.with_name(f"{path.stem}-{number}{path.suffix}")
        number += 1


def _refuse_harm_to(source: Path, outputs: list[Path]) -> None:
    """Raise an error if an output would replace the input `source`, lie inside it, or match it as a glob."""
    if not outputs:
        return
    is_glob = not os.path.exists(source)  # noqa: PTH110
    matches = glob.glob(str(source), recursive=True) if is_glob else [str(source)]  # noqa: PTH207
    input_paths = [path for match in matches for path in _real_input_paths(Path(match))]
    for output in outputs:
        output_locations = {_real(output)}
        if output.is_symlink():
            # Check the location of the link itself as well as its target.
            output_locations.add(_real(output.parent) / output.name)
        for input_path in input_paths:
            if input_path.is_file() and output.exists() and output.samefile(input_path):
                raise WicexpError(f"{output} is an input, and would be lost. Give another name for the output.")
            if input_path.is_dir() and any(location.is_relative_to(input_path) for location in output_locations):
                raise WicexpError(f"{output} would lie inside {source}, which is an input. Give an output outside it.")
        if is_glob and matches and _would_match(output, source):
            raise WicexpError(f"{output} would be among the files of {source}. Give an output outside them.")


def _real_input_paths(source: Path) -> set[Path]:
    """Return the real path of a file or a folder, and the targets of all symbolic links inside the folder."""
    real_paths = {_real(source)}
    unvisited = list(real_paths)
    while unvisited:
        for folder, subfolders, names in os.walk(unvisited.pop()):
            # Assigning in place keeps os.walk out of hidden folders.
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            entries = (Path(folder, name) for name in subfolders + names)
            targets = {_real(entry) for entry in entries if entry.is_symlink()} - real_paths
            real_paths |= targets
            unvisited += targets
    return real_paths


def _would_match(output: Path, pattern: Path) -> bool:
    """Tell whether the glob will match the output, or a parent folder of the output, once the output exists."""
    # Resolve symbolic links in the part of the pattern before the first wildcard.
    fixed_parts = list(takewhile(lambda name: not glob.has_magic(name), pattern.parts))
    fixed_start = glob.escape(str(_real(Path(*fixed_parts))))
    whole_pattern = str(Path(fixed_start, *pattern.parts[len(fixed_parts) :]))
    path = _real(output)
    if "**" in pattern.parts:
        return fnmatch.fnmatchcase(str(path), whole_pattern.replace(f"**{os.sep}", "*"))
    return any(ancestor.match(whole_pattern) for ancestor in (path, *path.parents))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
