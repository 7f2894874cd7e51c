"""Find a data set of labelled pairs, and read its splits."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from wicexp.errors import WicexpError
from wicexp.io.archives import refuse_expansion
from wicexp.io.download import Unreachable, fetch
from wicexp.paths import Paths
from wicexp.tasks.pairs.files import gold_name, read_split
from wicexp.text.uses import Split

BUNDLED = Path(__file__).parents[2] / "data"
SAMPLE_PAIRS = BUNDLED / "sample_pairs"
_WIC_FILES = {split: f"{split}.data.txt" for split in ("train", "dev", "test")}


@dataclass(frozen=True)
class Benchmark:
    """Stored runs know their data by a hash of this class's repr, so its name and its shown fields must stay."""

    name: str
    splits: dict[str, Split]
    folds: list[int] | None = field(default=None, repr=False)
    """Each training pair's fold, where dev is train again and must be cross-validated."""
    is_for_tuning: bool = field(default=False, repr=False)
    """An encoder that was tuned on train has seen all its folds, so nothing is cross-validated."""


@dataclass
class Download:
    url: str
    sha256: str
    only_for_test: bool = False
    """A run goes on without such a file if it cannot be had."""
    name: str = ""
    """In the cache. By default as in the address."""

    def __post_init__(self) -> None:
        self.name = PurePosixPath(self.name or self.url.partition("?")[0]).name


def find_data(
    name: str,
    title: str,
    path: str | None,
    files: Mapping[str, str],
    downloads: Sequence[Download],
    paths: Paths,
) -> list[Path]:
    """Give one folder or file, or several downloaded files. What the user has comes before any download."""
    if path:
        return [Path(path).expanduser()]
    candidates = [BUNDLED / name]
    if folder := paths.data_folder:
        candidates.append(folder / name)
        for download in downloads[:1]:
            candidates += [folder / name / download.name, folder / Path(download.name).stem, folder / download.name]
    for candidate in candidates:
        if candidate.is_file() or _holds(candidate, files):
            return [candidate]
    if not downloads:
        raise WicexpError(f"{title} is not on this machine. Give task.path, or put it in {name}/ inside data_dir.")
    found = []
    for download in downloads:
        try:
            cached = paths.cache_folder / name / download.name
            found.append(fetch(title, download.url, cached, download.sha256, paths.offline))
        except Unreachable as error:
            if not download.only_for_test:
                raise Unreachable(f"{error} Or unpack it into {name}/ inside data_dir (WICEXP_DATA).") from error
    return found


@contextmanager
def unpacked(found: Sequence[Path]) -> Iterator[Path]:
    """One place to read from: the folder or the file itself, or a temporary folder with what the zips hold."""
    if not found[0].exists():
        raise WicexpError(f"{found[0]}: no such file or folder.")
    if found[0].is_dir() or (len(found) == 1 and found[0].suffix.lower() != ".zip"):
        yield found[0]
        return
    with tempfile.TemporaryDirectory() as folder:
        for path in found:
            _unpack(path, Path(folder))
        try:
            yield Path(folder)
        except WicexpError as error:
            raise WicexpError(str(error).replace(folder, str(found[0]))) from error


def read_named_splits(folder: Path, files: Mapping[str, str]) -> dict[str, Split]:
    """Only the test split may be absent or lack its labels."""
    if not folder.is_dir():
        raise WicexpError(f"{folder} is neither a folder nor a whole zip file. Give the data set's folder or its zip.")
    splits = {}
    for split in (split for split in _WIC_FILES if split in files):
        data, gold = _find(folder, files[split]), _find(folder, gold_name(files[split]))
        if split != "test" and not (data and gold):
            raise WicexpError(
                f"{folder} has no {gold_name(files[split]) if data else files[split]}. Unpack it there again."
            )
        if data:
            read = read_split(data, needs_labels=split != "test", gold=gold, checks_positions=False)
            has_ids = read.ids != [str(number) for number in range(1, len(read.pairs) + 1)]
            splits[split] = read if has_ids or read.has_idx else replace(read, ids=[])
        if split == "train" and len(set(splits[split].labels or [])) < 2:
            raise WicexpError(f"{gold} needs both T and F: nothing can be fitted on one label alone.")
    return splits


def read_wic(path: Path, names: list[str]) -> dict[str, Split]:
    """Read the named splits from a folder or a zip that is laid out as WiC's."""
    with unpacked([path]) as folder:
        return read_named_splits(folder, {name: _WIC_FILES[name] for name in names})


def _holds(folder: Path, files: Mapping[str, str]) -> bool:
    return folder.is_dir() and any(_find(folder, name) for name in files.values() or ["train.*"])


def _find(folder: Path, name: str) -> Path | None:
    return min(filter(Path.is_file, folder.rglob(name)), key=lambda path: (len(path.parts), path), default=None)


def _unpack(path: Path, folder: Path) -> None:
    if path.suffix.lower() != ".zip":
        (folder / path.name).write_bytes(path.read_bytes())
        return
    try:
        with zipfile.ZipFile(path) as archive:
            refuse_expansion(archive, path)
            for member in archive.infolist():
                member.filename = PurePosixPath(member.filename).name if not member.is_dir() else ""
                if member.filename and not (folder / member.filename).exists():
                    archive.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise WicexpError(
            f"{path} is not a whole zip file. Delete it if it was downloaded, or copy it again."
        ) from error
    except OSError as error:
        raise WicexpError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
