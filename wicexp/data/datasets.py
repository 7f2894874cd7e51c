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
from wicexp.io.archives import MACOS_METADATA_FOLDER, refuse_expansion
from wicexp.io.download import Unreachable, fetch, is_intact

BUNDLED = Path(__file__).parent / "bundled"
NLTK_CORPORA = (
    "https://raw.githubusercontent.com/nltk/nltk_data/5db857e6f7df11eabb5e5665836db9ec8df07e28/packages/corpora"
)
"""A second address for WordNet and SemCor."""
_ARCHIVE_SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar")
_MOST_FILES_LISTED = 10


@dataclass
class Download:
    """One file of a published data set, as a task's YAML file lists it under `downloads`."""

    url: str
    sha256: str = ""
    """The SHA-256 checksum, an MD5 if the publisher gives only that, or empty if no checksum is known."""
    only_for_test: bool = False
    """Whether only the test split needs the file. A run continues if such a file cannot be downloaded."""
    name: str = ""
    """The file's name in the cache, perhaps in a subfolder. By default it is the name in the address."""
    language: str = ""
    """The language of the file, or empty if the file is needed for every language."""

    def __post_init__(self) -> None:
        # The name must not lead out of the cache.
        segments = [segment for segment in PurePosixPath(self.name).parts if segment not in ("..", "/")]
        url_without_query = self.url.partition("?")[0]
        self.name = "/".join(segments) or PurePosixPath(url_without_query).name


def find_data(
    name: str,
    title: str,
    path: str | None,
    files: Iterable[str],
    downloads: Sequence[Download],
    paths: Paths,
    mirror: Download | None = None,
) -> list[Path]:
    """Find a data set, downloading it only if the user has no copy.

    Args:
        name: The data set's folder in data_dir and in the cache.
        title: The data set's name in messages.
        path: The location that the user gave, if any. It is returned without any search.
        files: Patterns of file names. A folder counts as a copy if it has a match at any depth.
        downloads: The files to download if there is no copy.
        paths: The job's folders.
        mirror: A second address, for a data set that is one download.

    Returns:
        One folder or file, or several files among which are archives. `open_unpacked` opens any of these.
    """
    if path:
        return [user_path(path)]
    local_copy = _find_local_copy(name, list(files), downloads, paths)
    if local_copy:
        return [local_copy]
    if not downloads:
        raise WicexpError(f"{title} is not on this machine. Give task.path, or put it in {name}/ inside data_dir.")

    cache = paths.cache_folder / name
    downloaded = []
    for download in downloads:
        try:
            downloaded.append(_fetch_with_mirror(title, download, mirror, cache, offline=paths.offline))
        except Unreachable as error:
            if not download.only_for_test:
                raise type(error)(f"{error} Or unpack it into {name}/ inside data_dir (WICEXP_DATA).") from error
    if len(downloaded) == 1 or any(map(_is_archive, downloaded)):
        return downloaded
    return [cache]


def _find_local_copy(name: str, patterns: list[str], downloads: Sequence[Download], paths: Paths) -> Path | None:
    """Look for the data set among the bundled data, and then in data_dir as a folder or as an archive."""
    candidates = [BUNDLED / name]
    data_folder = paths.data_folder
    if data_folder:
        named_folder = data_folder / name
        candidates.append(named_folder)
        if downloads:
            file_name = downloads[0].name
            candidates += [named_folder / file_name, data_folder / Path(file_name).stem, data_folder / file_name]
        archives = [path for path in named_folder.glob("*") if _is_archive(path)]
        if len(archives) == 1:
            candidates += archives
    for candidate in candidates:
        if candidate.is_file():
            return candidate
        if candidate.is_dir() and any(find_file(candidate, pattern) for pattern in patterns):
            return candidate
    return None


def _fetch_with_mirror(title: str, download: Download, mirror: Download | None, cache: Path, *, offline: bool) -> Path:
    """Return a cached copy from either address, or else download the file. The mirror is tried last."""
    is_primary_cached = (cache / download.name).exists()
    if mirror and not is_primary_cached and is_intact(cache / mirror.name, mirror.sha256):
        return cache / mirror.name
    try:
        return fetch(title, download.url, cache / download.name, download.sha256, offline=offline)
    except Unreachable as error:
        if mirror is None or offline:
            raise
        try:
            return fetch(title, mirror.url, cache / mirror.name, mirror.sha256, offline=offline)
        except Unreachable:
            raise type(error)(f"{error} Its mirror, {mirror.url}, failed too.") from error


def find_file(location: Path, pattern: str) -> Path | None:
    """Return the matching file that lies least deep in a folder (the first by name), or None if nothing matches."""
    matches = highest_files(location, pattern)
    return matches[0] if matches else None


def highest_files(location: Path, pattern: str) -> list[Path]:
    """List the matching files that lie least deep in a folder, by name. A pattern may join several globs with |."""
    matches: set[Path] = set()
    for glob in pattern.split("|"):
        matches.update(path for path in location.rglob(glob) if path.is_file() and not path.name.startswith("."))
    least_depth = min((len(path.parts) for path in matches), default=0)
    return sorted(path for path in matches if len(path.parts) == least_depth)


def require_file(location: Path, pattern: str, split: str = "") -> Path:
    """Return `location` if it is a file, or else the file in that folder that matches `pattern`.

    If several files match, the file with `split` in its name is chosen. Any other ambiguity is an error.
    """
    if location.is_file():
        return location
    matches = highest_files(location, pattern)
    if not matches:
        raise WicexpError(f"{location} has no file named {pattern}.")
    if len(matches) == 1:
        return matches[0]
    if split:
        named_after_split = [path for path in matches if split in re.split(r"[\W_]+", path.name.lower())]
        if len(named_after_split) == 1:
            return named_after_split[0]
    names = ", ".join(path.relative_to(location).as_posix() for path in matches[:_MOST_FILES_LISTED])
    raise WicexpError(f"{location} has several files that could be meant: {names}. Give the path of one of them.")


@contextmanager
def open_unpacked(locations: Sequence[Path]) -> Iterator[Path]:
    """Yield a path to read from. Archives are unpacked into a temporary folder, and other paths are used directly."""
    first = locations[0]
    if not first.exists():
        raise WicexpError(f"{first}: no such file or folder.")
    if first.is_dir() or not any(map(_is_archive, locations)):
        yield first
        return
    with tempfile.TemporaryDirectory() as temporary_folder:
        for path in locations:
            _unpack(path, Path(temporary_folder))
        try:
            yield _inside_lone_folders(Path(temporary_folder))
        except WicexpError as error:
            # Name the archive in the message, since the user has never seen the temporary folder.
            raise WicexpError(str(error).replace(temporary_folder, str(first))) from error


def _inside_lone_folders(folder: Path) -> Path:
    """Descend for as long as a folder holds nothing but one other folder."""
    while True:
        entries = list(folder.iterdir())
        if len(entries) != 1 or not entries[0].is_dir():
            return folder
        folder = entries[0]


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVE_SUFFIXES)


def _unpack(path: Path, folder: Path) -> None:
    """Unpack an archive into the folder, or copy any other file there."""
    is_zip = path.suffix.lower() == ".zip"
    try:
        if is_zip:
            _unpack_zip(path, folder)
        elif _is_archive(path):
            _unpack_tar(path, folder)
        else:
            (folder / path.name).write_bytes(path.read_bytes())
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError) as error:
        kind = "zip file" if is_zip else "archive"
        raise WicexpError(f"{path} is not a whole {kind}. Delete it if it was downloaded, or copy it again.") from error
    except OSError as error:
        raise WicexpError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


def _unpack_zip(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        refuse_expansion(sum(member.file_size for member in archive.infolist()), path)
        names = [name for name in archive.namelist() if MACOS_METADATA_FOLDER not in name]
        archive.extractall(folder, members=names)


def _unpack_tar(path: Path, folder: Path) -> None:
    # The mode "r|*" reads the archive as a stream, in any compression.
    with tarfile.open(path, mode="r|*") as archive:
        for member in archive:
            refuse_expansion(member.offset_data + member.size, path)
            if member.isfile():
                archive.extract(member, folder, filter="data")
