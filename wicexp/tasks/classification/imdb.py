"""Find, download and read IMDB's film reviews (Maas et al. 2011). The archive is read without unpacking it."""

import io
import re
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from wicexp.data.paths import Paths
from wicexp.errors import WicexpError
from wicexp.io import streams
from wicexp.io.download import fetch
from wicexp.tasks.classification.dataset import LabelledText

URL = "https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz"
SHA256 = "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe"

_PATTERNS_IN_DATA_DIR = ("imdb/aclImdb", "aclImdb", "imdb/train", "imdb/*.tar.gz", "aclImdb*.tar.gz")
_REVIEW_PATH = re.compile(r"(?:^|/)(?P<name>(?P<split>train|test)/(?P<label>pos|neg)/[^./][^/]*\.txt)$")
_TAR_MAGIC = b"ustar"
"""The bytes that identify a tar file."""
_TAR_MAGIC_END = 262
"""The offset in a tar file at which `_TAR_MAGIC` ends."""


def find_imdb(paths: Paths, mirror: str | None) -> Path:
    """Return IMDB's folder or archive in data_dir, or else download the archive into the cache."""
    data_folder = paths.data_folder
    if data_folder is not None:
        for pattern in _PATTERNS_IN_DATA_DIR:
            path = min(data_folder.glob(pattern), default=None)
            if path is not None:
                return path.parent if path.name == "train" else path
    archive = paths.cache_folder / "imdb" / "aclImdb_v1.tar.gz"
    return fetch("IMDB", mirror or URL, archive, SHA256, offline=paths.offline)


def is_folder_or_archive(path: Path) -> bool:
    """Return whether a path is a folder or a tar file, and so is assumed to have IMDB's layout."""
    if path.is_dir():
        return True
    with streams.open_bytes(path) as file:
        return file.read(_TAR_MAGIC_END).endswith(_TAR_MAGIC)


def read_imdb(path: Path, *, wants_test: bool) -> dict[str, list[LabelledText]]:
    """Read the reviews of train and of test, in the order of their files' names."""
    named_reviews = defaultdict(list)
    try:
        for match, content in _review_files(path, wants_test=wants_test):
            text = "".join(streams.decoded(io.BytesIO(content), match.string))
            review = LabelledText(text, match["label"])
            named_reviews[match["split"]].append((match["name"], review))
    except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
        raise WicexpError(
            f"{path} is cut short, damaged or unreadable ({error}). Copy or download it again."
        ) from error
    if "train" not in named_reviews:
        raise WicexpError(
            f"{path} has no reviews in train/pos and train/neg. Give IMDB's archive or folder, or a table."
        )
    splits = {}
    for split, reviews in named_reviews.items():
        splits[split] = [review for _name, review in sorted(reviews)]
    return splits


def _review_files(path: Path, *, wants_test: bool) -> Iterator[tuple[re.Match[str], bytes]]:
    """Yield each wanted review's match of `_REVIEW_PATH`, with the file's content."""
    wanted_splits = ("train", "test") if wants_test else ("train",)
    if path.is_dir():
        for file in path.rglob("*.txt"):
            match = _REVIEW_PATH.search(file.as_posix())
            if match and match["split"] in wanted_splits:
                yield match, file.read_bytes()
        return
    # The mode "r|" reads the archive as a stream, without seeking.
    with streams.open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            match = _REVIEW_PATH.search(member.name)
            if member.isfile() and match and match["split"] in wanted_splits:
                content = archive.extractfile(member)
                assert content is not None
                yield match, content.read()
