"""The check that every command makes before any work: no output may harm an input, or a file of the user's own."""

import fnmatch
import glob
import hashlib
import os
from collections.abc import Iterable, Iterator
from itertools import combinations, takewhile
from pathlib import Path

from wicexp.errors import WicexpError

_STAMP_REACH = 1 << 16
"""A stamp lies within this many bytes of a file's start."""


def check_outputs(
    files: Iterable[Path | None], inputs: Iterable[Path | None], folders: Iterable[Path | None] = ()
) -> None:
    """Refuse outputs that would replace an input or each other, or that a later run would read as input.

    Args:
        files: Every file that the command writes, whether the user named it or wicexp did. None is passed over.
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
    for folder in [*output_folders, *(path.parent for path in output_files)]:
        for place in (folder, *folder.parents):
            if os.path.isfile(place) or _real(place) in map(_real, output_files):  # noqa: PTH113
                raise WicexpError(f"{place} is a file, so it cannot hold an output. Give a folder.")


def is_stream(path: Path) -> bool:
    """Whether the path stands for standard output, a pipe or a device. Those are written to, and never replaced."""
    if str(path) in ("-", "/dev/stdout"):
        return True
    return os.path.exists(path) and not (path.is_file() or path.is_dir())  # noqa: PTH110 (Path.exists may raise.)


def stamp_for(*fingerprints: str | bytes) -> str:
    """Make a short text to put into an output, by which a later run knows that wicexp made it from the same inputs."""
    digest = hashlib.sha256(ascii(fingerprints).encode()).hexdigest()
    return f"wicexp-{digest[:16]}"


def has_stamp(path: Path, stamp: str) -> bool:
    """Whether there is a file at `path` with this stamp near its start."""
    try:
        with path.open("rb") as file:
            return stamp.encode() in file.read(_STAMP_REACH)
    except OSError:
        return False


def may_replace(path: Path, stamp: str) -> bool:
    """Whether a name that wicexp chose is free, or belongs to a file with this stamp."""
    return not os.path.lexists(path) or has_stamp(path, stamp)


def numbered_names(path: Path) -> Iterator[Path]:
    """Yield the path itself, and then NAME-2, NAME-3 and so on, with the same suffix."""
    yield path
    number = 2
    while True:
        yield path.with_name(f"{path.stem}-{number}{path.suffix}")
        number += 1


def _refuse_harm_to(source: Path, outputs: list[Path]) -> None:
    if not outputs:
        return
    is_glob = not os.path.exists(source)  # noqa: PTH110
    matches = glob.glob(str(source), recursive=True) if is_glob else [str(source)]  # noqa: PTH207
    places = [place for match in matches for place in _places_read(Path(match))]
    for output in outputs:
        # An output that is a link both lies in its own folder and leads somewhere else.
        locations = {_real(output), _real(output.parent) / output.name} if output.is_symlink() else {_real(output)}
        for place in places:
            if place.is_file() and output.exists() and output.samefile(place):
                raise WicexpError(f"{output} is an input, and would be lost. Give another name for the output.")
            if place.is_dir() and any(location.is_relative_to(place) for location in locations):
                raise WicexpError(f"{output} would lie inside {source}, which is an input. Give an output outside it.")
        if is_glob and matches and _would_match(output, source):
            raise WicexpError(f"{output} would be among the files of {source}. Give an output outside them.")


def _places_read(source: Path) -> set[Path]:
    """Return the real path of a file or a folder, and the targets of all symbolic links inside the folder."""
    places = {_real(source)}
    waiting = list(places)
    while waiting:
        for folder, subfolders, names in os.walk(waiting.pop()):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            entries = (Path(folder, name) for name in subfolders + names)
            targets = {_real(entry) for entry in entries if entry.is_symlink()} - places
            places |= targets
            waiting += targets
    return places


def _would_match(output: Path, pattern: Path) -> bool:
    """Whether the glob will find the output, or a folder around it, once that exists."""
    fixed_parts = list(takewhile(lambda name: not glob.has_magic(name), pattern.parts))
    fixed_start = glob.escape(str(_real(Path(*fixed_parts))))
    whole_pattern = str(Path(fixed_start, *pattern.parts[len(fixed_parts) :]))
    path = _real(output)
    if "**" in pattern.parts:
        return fnmatch.fnmatchcase(str(path), whole_pattern.replace(f"**{os.sep}", "*"))
    return any(place.match(whole_pattern) for place in (path, *path.parents))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
