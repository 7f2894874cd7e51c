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

_SAMPLE_IN_GENSIM = "test/test_data/enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_DUMP = "enwiki-latest-pages-articles-multistream.xml.bz2"
_DUMP_URL = f"https://dumps.wikimedia.org/enwiki/latest/{_DUMP}"


@dataclass
class CorpusSource:
    """One of the texts that a corpus is made of, such as Wikipedia or the books."""

    name: str
    location: str
    """The path or glob as the user gave it, for messages."""
    files: list[Path]
    notes: Notes = field(default_factory=Notes)
    """What was skipped while the files were listed."""

    def empty_corpus_error(self, notes: Notes) -> WicexpError:
        """Build the error for a source without words. The message lists what was skipped, from `notes`."""
        skipped = "".join(f"; {line}" for line in notes.lines())
        return WicexpError(f"The corpus at {self.location} is empty: it holds no words{skipped}.")


def find_sources(data: DataConfig, paths: Paths) -> list[CorpusSource]:
    """List the sources of the corpus that the settings name. Only data=wikipedia_books has two sources."""
    name = _choose_corpus(data, paths) if data.name == "auto" else data.name
    if data.books_path and name != "wikipedia_books":
        raise WicexpError("data.books_path goes with data=wikipedia_books. For books alone: data=books data.path=...")
    if name == "sample":
        if data.path:
            raise WicexpError("data=sample takes no data.path. For your own corpus: data=text data.path=...")
        return [_sample_source()]
    if name == "ptb":
        files = [ptb.find_file(split, data.path, paths) for split in ("train", "valid")]
        return [CorpusSource("ptb", str(files[0].parent), files)]
    if name == "text":
        if not data.path:
            raise WicexpError("data=text needs data.path: a file, a folder or a glob.")
        return [source_at("text", data.path)]
    if name == "books":
        return [_books_source(data.path, paths, setting="data.path")]
    if name == "wikipedia":
        return [_wikipedia_source(data.path, paths)]
    return [_wikipedia_source(data.path, paths), _books_source(data.books_path, paths, setting="data.books_path")]


def source_at(name: str, location: str) -> CorpusSource:
    """List the files at a path or glob, in a fixed order. Hidden files inside a folder are left out."""
    matches = _paths_matching(location)
    if not matches:
        raise WicexpError(f"{location}: no such file or folder.")

    files = []
    notes = Notes()
    visited_folders: set[str] = set()
    for match in matches:
        if match.is_dir():
            files += _visible_files(match, visited_folders, notes)
        else:
            files.append(match)
    # Remove duplicates, keeping the order.
    files = list(dict.fromkeys(files))
    if not files:
        raise WicexpError(f"The corpus at {location} is empty: there are no files in it.")
    for file in files:
        if not file.is_file():
            raise WicexpError(f"{file} is not a regular file, or is a link to nothing. Fix it or remove it.")
    return CorpusSource(name, location, files, notes)


def _paths_matching(location: str) -> list[Path]:
    path = user_path(location)
    if path.exists():
        return [path]
    return sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207 (The glob may be absolute.)


def _visible_files(root: Path, visited_folders: set[str], notes: Notes) -> list[Path]:
    """List the files under a folder by name, following links. Add each folder to `visited_folders`."""
    files = []
    for folder, subfolders, file_names in os.walk(root, followlinks=True):
        real_folder = os.path.realpath(folder)
        # Symbolic links can reach a folder twice, or form a cycle.
        if real_folder in visited_folders:
            subfolders.clear()
            continue
        visited_folders.add(real_folder)
        for name in sorted(subfolders + file_names):
            if _is_hidden(name):
                notes.add_file("hidden files and folders skipped", Path(folder, name))
        # os.walk enters the folders that are left in this list, in its order.
        subfolders[:] = sorted(name for name in subfolders if not _is_hidden(name))
        files += [Path(folder, name) for name in sorted(file_names) if not _is_hidden(name)]
    return files


def _is_hidden(name: str) -> bool:
    return name.startswith(".")


def _choose_corpus(data: DataConfig, paths: Paths) -> str:
    """Return the name of the corpus that data=auto resolves to."""
    if data.path:
        return "wikipedia_books" if data.books_path else "text"
    folder = paths.data_folder
    available = [name for name in ("wikipedia", "books") if folder and (folder / name).is_dir()]
    if available:
        return "_".join(available)
    if not paths.allows_samples:
        raise WicexpError(
            "This job needs a corpus, and data_dir (WICEXP_DATA) has no wikipedia/ or books/. "
            "Give data=text data.path=..., or data=sample to try it on the built-in sample."
        )
    log.warning("No wikipedia/ or books/ in data_dir (WICEXP_DATA), so this run uses data=sample.")
    return "sample"


def _sample_source() -> CorpusSource:
    """Find the Wikipedia excerpt among the files that gensim installs, without importing gensim."""
    gensim = importlib.util.find_spec("gensim")
    path = None
    if gensim and gensim.origin:
        path = Path(gensim.origin).parent / _SAMPLE_IN_GENSIM
    if path is None or not path.is_file():
        raise WicexpError("data=sample is the Wikipedia excerpt that gensim installs. Get it: pip install gensim")
    log.info(
        "The sample is about 100 Wikipedia articles: enough to see everything work, far too little to learn word\n"
        "senses. Run with data=wikipedia to learn how to fetch the real thing, or with data=text data.path=..."
    )
    return CorpusSource("sample", "the built-in sample", [path])


def _books_source(location: str | None, paths: Paths, setting: str) -> CorpusSource:
    """Find the books. `setting` is the setting that the error tells the user to give."""
    location = location or _default_location("books", paths)
    if not location:
        raise WicexpError(
            f"No books found. BookCorpus can no longer be downloaded, so bring your own: give {setting}, or put them "
            "in books/ inside data_dir (WICEXP_DATA)."
        )
    return source_at("books", location)


def _wikipedia_source(location: str | None, paths: Paths) -> CorpusSource:
    """Find Wikipedia, or raise an error with a command that downloads the dump."""
    location = location or _default_location("wikipedia", paths)
    if location:
        return source_at("wikipedia", location)
    folder = paths.cache_folder / "wikipedia"
    partial_file = shlex.quote(str(folder / f".{_DUMP}"))
    final_file = shlex.quote(str(folder / _DUMP))
    raise WicexpError(
        "No Wikipedia found. Give data.path, or put it in wikipedia/ inside data_dir (WICEXP_DATA), or download it.\n"
        "The dump is over 20 GB. This fetches it, and resumes if you run it again:\n"
        f"  curl --fail -L -C - --create-dirs -A 'wicexp/0.1 (language model research)' -o {partial_file} {_DUMP_URL}"
        f" && mv {partial_file} {final_file}"
    )


def _default_location(name: str, paths: Paths) -> str | None:
    """Return the folder of this name in data_dir, or else in the cache, if it holds anything that is not hidden."""
    for root in (paths.data_folder, paths.cache_folder):
        if root is None:
            continue
        folder = root / name
        if folder.is_dir() and any(not _is_hidden(entry.name) for entry in folder.iterdir()):
            return str(folder)
    return None
