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
_ARCHIVE_SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar")
_MOST_FILES_LISTED = 10


@dataclass
class Download:
    """One file of a published data set, as a task's YAML file lists it under `downloads`."""

    url: str
    sha256: str = ""
    """The checksum, or nothing where none is known. An MD5 does as well, where that is what the data's keepers give."""
    only_for_test: bool = False
    """Whether only the test split needs the file. A run continues without such a file if it cannot be had."""
    name: str = ""
    """The file's name in the cache, perhaps in a subfolder. By default it is the name in the address."""
    language: str = ""
    """The one language that the file serves, if it does not serve all."""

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
        title: What messages call it.
        path: The location that the user gave, which is taken as it is.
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
    candidates = [BUNDLED / name]
    data_folder = paths.data_folder
    if data_folder:
        own_folder = data_folder / name
        candidates.append(own_folder)
        if downloads:
            file_name = downloads[0].name
            candidates += [own_folder / file_name, data_folder / Path(file_name).stem, data_folder / file_name]
        archives = [path for path in own_folder.glob("*") if _is_archive(path)]
        if len(archives) == 1:
            candidates += archives
    for candidate in candidates:
        if candidate.is_file():
            return candidate
        if candidate.is_dir() and any(find_file(candidate, pattern) for pattern in patterns):
            return candidate
    return None


def _fetch_with_mirror(title: str, download: Download, mirror: Download | None, cache: Path, *, offline: bool) -> Path:
    """Return the cached file from either address, or else download it, from the mirror if the first address fails."""
    if mirror and not (cache / download.name).exists() and is_intact(cache / mirror.name, mirror.sha256):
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
    """Return the first of `highest_files`, or None if nothing matches."""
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
    """Return the location if it is a file, and else the one match in it: of several, the one named after `split`."""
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
    """Yield one place to read from: the folder or the file itself, or a temporary folder with the archives' content."""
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
            # The user knows the archive, and has never seen the temporary folder.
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
        archive.extractall(folder, [name for name in archive.namelist() if "__MACOSX" not in name])


def _unpack_tar(path: Path, folder: Path) -> None:
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            refuse_expansion(member.offset_data + member.size, path)
            if member.isfile():
                archive.extract(member, folder, filter="data")
