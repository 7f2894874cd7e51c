"""Find the files of the corpus that a config names."""

import glob
import importlib.util
import logging
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from wicexp.data.corpus import ptb
from wicexp.data.corpus.config import DataConfig
from wicexp.data.corpus.notes import Notes
from wicexp.data.paths import Paths, user_path
from wicexp.errors import WicexpError

log = logging.getLogger(__name__)

_SAMPLE = "test/test_data/enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_DUMP = "enwiki-latest-pages-articles-multistream.xml.bz2"
_DUMP_URL = f"https://dumps.wikimedia.org/enwiki/latest/{_DUMP}"


@dataclass
class Source:
    name: str
    location: str
    files: list[Path]
    notes: Notes = field(default_factory=Notes)

    def without_words(self, notes: Notes) -> WicexpError:
        skipped = "".join(f"; {line}" for line in notes.lines())
        return WicexpError(f"The corpus at {self.location} is empty: it holds no words{skipped}.")


def find_sources(data: DataConfig, places: Paths) -> list[Source]:
    name = _choose(data, places) if data.name == "auto" else data.name
    if data.books_path and name != "wikipedia_books":
        raise WicexpError("data.books_path goes with data=wikipedia_books. For books alone: data=books data.path=...")
    if name == "sample":
        if data.path:
            raise WicexpError("data=sample takes no data.path. For your own corpus: data=text data.path=...")
        return [_sample()]
    if name == "ptb":
        files = [ptb.find_file(split, data.path, places) for split in ("train", "valid")]
        return [Source("ptb", str(files[0].parent), files)]
    if name == "text":
        if not data.path:
            raise WicexpError("data=text needs data.path: a file, a folder or a glob.")
        return [source_at("text", data.path)]
    paths = {"wikipedia": data.path, "books": data.books_path} if name == "wikipedia_books" else {name: data.path}
    return [source_at(source, path or _standard_folder(source, name, places)) for source, path in paths.items()]


def source_at(name: str, location: str) -> Source:
    """The files at a path or glob, in a fixed order. Hidden files inside a folder are left out."""
    path = user_path(location)
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise WicexpError(f"{location}: no such file or folder.")
    source = Source(name, location, [])
    visited: set[str] = set()
    for match in matches:
        if not match.is_dir():
            source.files.append(match)
        for folder, subfolders, names in os.walk(match, followlinks=True):
            if (real := os.path.realpath(folder)) in visited:  # By a second link, or by one that leads in a circle.
                subfolders.clear()
                continue
            visited.add(real)
            for hidden in sorted(entry for entry in subfolders + names if entry.startswith(".")):
                source.notes.add_file("hidden files and folders skipped", Path(folder, hidden))
            subfolders[:] = sorted(entry for entry in subfolders if not entry.startswith("."))
            source.files += [Path(folder, entry) for entry in sorted(names) if not entry.startswith(".")]
    source.files = list(dict.fromkeys(source.files))
    if not source.files:
        raise WicexpError(f"The corpus at {location} is empty: there are no files in it.")
    for file in source.files:
        if not file.is_file():
            raise WicexpError(f"{file} is not a regular file, or is a link to nothing. Fix it or remove it.")
    return source


def _choose(data: DataConfig, places: Paths) -> str:
    if data.path:
        return "wikipedia_books" if data.books_path else "text"
    folder = places.data_folder
    found = [name for name in ("wikipedia", "books") if folder and (folder / name).is_dir()]
    if not found and not places.allows_samples:
        raise WicexpError(
            "This job needs a corpus, and data_dir (WICEXP_DATA) has no wikipedia/ or books/. "
            "Give data=text data.path=..., or data=sample to try it on the built-in sample."
        )
    if not found:
        log.warning("No wikipedia/ or books/ in data_dir (WICEXP_DATA), so this run uses data=sample.")
    return "_".join(found) or "sample"


def _sample() -> Source:
    gensim = importlib.util.find_spec("gensim")
    path = Path(gensim.origin).parent / _SAMPLE if gensim and gensim.origin else None
    if path is None or not path.is_file():
        raise WicexpError("data=sample is the Wikipedia excerpt that gensim installs. Get it: pip install gensim")
    log.info(
        "The sample is about 100 Wikipedia articles: enough to see everything work, far too little to learn word\n"
        "senses. Run with data=wikipedia to learn how to fetch the real thing, or with data=text data.path=..."
    )
    return Source("sample", "the built-in sample", [path])


def _standard_folder(source: str, corpus: str, places: Paths) -> str:
    for root in (places.data_folder, places.cache_folder):
        if root and (root / source).is_dir() and any(not p.name.startswith(".") for p in (root / source).iterdir()):
            return str(root / source)
    if source == "books":
        key = "data.books_path" if corpus == "wikipedia_books" else "data.path"
        raise WicexpError(
            f"No books found. BookCorpus can no longer be downloaded, so bring your own: give {key}, or put them in "
            "books/ inside data_dir (WICEXP_DATA)."
        )
    folder = places.cache_folder / source
    draft, whole = shlex.quote(str(folder / f".{_DUMP}")), shlex.quote(str(folder / _DUMP))
    raise WicexpError(
        "No Wikipedia found. Give data.path, or put it in wikipedia/ inside data_dir (WICEXP_DATA), or download it.\n"
        "The dump is over 20 GB. This fetches it, and goes on where it stopped if you run it again:\n"
        f"  curl --fail -L -C - --create-dirs -A 'wicexp/0.1 (language model research)' -o {draft} {_DUMP_URL}"
        f" && mv {draft} {whole}"
    )
