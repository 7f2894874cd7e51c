"""Find a published data set on this machine, or download it, and open its archives."""

import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from wicexp.errors import WicexpError
from wicexp.io.archives import refuse_expansion
from wicexp.io.download import Unreachable, fetch
from wicexp.paths import Paths

BUNDLED = Path(__file__).parent / "data"
_ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar")


@dataclass
class Download:
    url: str
    sha256: str = ""
    """Empty where none is known."""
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
    name: str, title: str, path: str | None, files: Iterable[str], downloads: Sequence[Download], paths: Paths
) -> list[Path]:
    """Give one folder or file, or several archives. What the user has comes before any download.

    A folder counts if it has one of `files`, which are patterns, at any depth.
    """
    if path:
        return [Path(path).expanduser()]
    candidates, files = [BUNDLED / name], list(files)
    if folder := paths.data_folder:
        candidates.append(folder / name)
        for download in downloads[:1]:
            candidates += [folder / name / download.name, folder / Path(download.name).stem, folder / download.name]
    for candidate in candidates:
        if candidate.is_file() or (candidate.is_dir() and any(find_file(candidate, file) for file in files)):
            return [candidate]
    if not downloads:
        raise WicexpError(f"{title} is not on this machine. Give task.path, or put it in {name}/ inside data_dir.")
    found, cache = [], paths.cache_folder / name
    for download in downloads:
        try:
            found.append(fetch(title, download.url, cache / download.name, download.sha256, paths.offline))
        except Unreachable as error:
            if not download.only_for_test:
                raise Unreachable(f"{error} Or unpack it into {name}/ inside data_dir (WICEXP_DATA).") from error
    return found if len(found) == 1 or any(map(_is_archive, found)) else [cache]


def find_file(location: Path, pattern: str) -> Path | None:
    """The match that lies highest in a folder."""
    return min(filter(Path.is_file, location.rglob(pattern)), key=lambda path: (len(path.parts), path), default=None)


def require_file(location: Path, pattern: str) -> Path:
    """The location itself if it is a file."""
    if found := location if location.is_file() else find_file(location, pattern):
        return found
    raise WicexpError(f"{location} has no file named {pattern}.")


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
