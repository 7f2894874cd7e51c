"""Find a published data set on this machine, or download it, and open its archives."""

import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from wicexp.data.paths import Paths, user_path
from wicexp.errors import WicexpError
from wicexp.io.archives import refuse_expansion
from wicexp.io.download import Unreachable, fetch, is_intact

BUNDLED = Path(__file__).parent / "bundled"
NLTK_CORPORA = (
    "https://raw.githubusercontent.com/nltk/nltk_data/5db857e6f7df11eabb5e5665836db9ec8df07e28/packages/corpora"
)
"""A second address for WordNet and SemCor."""
_ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar")


@dataclass
class Download:
    url: str
    sha256: str = ""
    """Empty where none is known. An MD5 does as well, where that is what the data's keepers give."""
    only_for_test: bool = False
    """A run goes on without such a file if it cannot be had."""
    name: str = ""
    """In the cache, perhaps in a subfolder. By default as in the address."""
    language: str = ""
    """Where it serves only one."""

    def __post_init__(self) -> None:
        parts = [part for part in PurePosixPath(self.name).parts if part not in ("..", "/")]
        self.name = "/".join(parts) or PurePosixPath(self.url.partition("?")[0]).name


def find_data(
    name: str,
    title: str,
    path: str | None,
    files: Iterable[str],
    downloads: Sequence[Download],
    paths: Paths,
    mirror: Download | None = None,
) -> list[Path]:
    """Give one folder or file, or several archives. What the user has comes before any download.

    A folder counts if it has one of `files`, which are patterns, at any depth. A `mirror` is another copy of a data
    set that is one download.
    """
    if path:
        return [user_path(path)]
    if own_copy := _own_copy(name, list(files), downloads, paths):
        return [own_copy]
    if not downloads:
        raise WicexpError(f"{title} is not on this machine. Give task.path, or put it in {name}/ inside data_dir.")
    found, cache = [], paths.cache_folder / name
    for download in downloads:
        try:
            found.append(_fetch_either(title, download, mirror, cache, is_offline=paths.offline))
        except Unreachable as error:
            if not download.only_for_test:
                raise type(error)(f"{error} Or unpack it into {name}/ inside data_dir (WICEXP_DATA).") from error
    return found if len(found) == 1 or any(map(_is_archive, found)) else [cache]


def _own_copy(name: str, files: list[str], downloads: Sequence[Download], paths: Paths) -> Path | None:
    candidates = [BUNDLED / name]
    if folder := paths.data_folder:
        candidates.append(folder / name)
        for download in downloads[:1]:
            candidates += [folder / name / download.name, folder / Path(download.name).stem, folder / download.name]
        archives = list(filter(_is_archive, (folder / name).glob("*")))
        candidates += archives if len(archives) == 1 else []
    for candidate in candidates:
        if candidate.is_file() or (candidate.is_dir() and any(find_file(candidate, file) for file in files)):
            return candidate
    return None


def _fetch_either(title: str, download: Download, mirror: Download | None, cache: Path, *, is_offline: bool) -> Path:
    if mirror and not (cache / download.name).exists() and is_intact(cache / mirror.name, mirror.sha256):
        return cache / mirror.name
    try:
        return fetch(title, download.url, cache / download.name, download.sha256, offline=is_offline)
    except Unreachable as error:
        if mirror is None or is_offline:
            raise
        try:
            return fetch(title, mirror.url, cache / mirror.name, mirror.sha256, offline=is_offline)
        except Unreachable:
            raise type(error)(f"{error} Its mirror, {mirror.url}, failed too.") from error


def find_file(location: Path, pattern: str) -> Path | None:
    """The match that lies highest in a folder."""
    return next(iter(highest_files(location, pattern)), None)


def highest_files(location: Path, pattern: str) -> list[Path]:
    """All the matches that lie highest in a folder, by name. A pattern may list several globs, with | between."""
    matches = {path for glob in pattern.split("|") for path in location.rglob(glob) if path.is_file()}
    matches = {path for path in matches if not path.name.startswith(".")}
    depth = min((len(path.parts) for path in matches), default=0)
    return sorted(path for path in matches if len(path.parts) == depth)


def require_file(location: Path, pattern: str, split: str = "") -> Path:
    """The location itself if it is a file, and else the one match in it. Of several, the one named after `split`."""
    if location.is_file():
        return location
    matches = highest_files(location, pattern)
    if not matches:
        raise WicexpError(f"{location} has no file named {pattern}.")
    if len(matches) == 1:
        return matches[0]
    named = [path for path in matches if split and split in re.split(r"[\W_]+", path.name.lower())]
    if len(named) == 1:
        return named[0]
    names = ", ".join(path.relative_to(location).as_posix() for path in matches[:10])
    raise WicexpError(f"{location} has several files that could be meant: {names}. Give the path of one of them.")


@contextmanager
def unpacked(found: Sequence[Path]) -> Iterator[Path]:
    """One place to read from: the folder or the file itself, or a temporary folder with what the archives hold."""
    if not found[0].exists():
        raise WicexpError(f"{found[0]}: no such file or folder.")
    if found[0].is_dir() or not any(map(_is_archive, found)):
        yield found[0]
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path in found:
            _unpack(path, folder)
        while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
            folder = inside[0]
        try:
            yield folder
        except WicexpError as error:
            raise WicexpError(str(error).replace(name, str(found[0]))) from error


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES)


def _unpack(path: Path, folder: Path) -> None:
    try:
        if not _is_archive(path):
            (folder / path.name).write_bytes(path.read_bytes())
        elif path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                refuse_expansion(sum(member.file_size for member in archive.infolist()), path)
                archive.extractall(folder, [name for name in archive.namelist() if "__MACOSX" not in name])
        else:
            with tarfile.open(path, "r|*") as tar:
                for member in tar:
                    refuse_expansion(member.offset_data + member.size, path)
                    if member.isfile():
                        tar.extract(member, folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError) as error:
        kind = "zip file" if path.suffix.lower() == ".zip" else "archive"
        raise WicexpError(f"{path} is not a whole {kind}. Delete it if it was downloaded, or copy it again.") from error
    except OSError as error:
        raise WicexpError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
