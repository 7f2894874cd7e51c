"""The files of SemEval-2007's substitution task, as Melamud prepared them."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wicexp.data.datasets import find_file, highest_files, require_file
from wicexp.data.text.find_target import windowed
from wicexp.data.text.uses import Use
from wicexp.errors import CannotScore, WicexpError
from wicexp.io.rows import read_lines

_CONTEXT = re.compile(r'<instance id="([^"]*)">\s*<context>([^<]*)<head>([^<]*)</head>([^<]*)</context>')
_GOLD = re.compile(r"(\S[^:]*) (\S+) ::(.*)")
_SUBSTITUTE = re.compile(r"\s*(\S.*?) (\d{1,9})\s*")
_BROKEN_ENTITY = re.compile(r"(&#\d+) ;")


class Item(NamedTuple):
    id: str
    lemma: str
    """With its part of speech, as in bright.a."""
    use: Use
    gold: dict[str, int]
    """Each substitute, with the number of people who gave it."""
    candidates: list[str]


class Substitutions(NamedTuple):
    splits: dict[str, list[Item]]
    hidden_test: list[Use]
    """Under task.test=false, every other sentence of the data set."""
    left_out: dict[str, int]


def read_items(location: Path, *, wants_test: bool) -> Substitutions:
    """From a folder, or from one of its files. The trial sentences are dev.

    Substitutes with a space or a hyphen are left out, and so are the items that have no other.
    """
    folder = location if location.is_dir() else location.parent
    files = _gold_files(location, wants_test=wants_test)
    golds = {split: _read_gold(path) for split, path in files.items()}
    uses, pooled = _read_uses(folder, list(files.values())), defaultdict[str, set[str]](set)
    if path := _candidates_file(folder, list(files.values())):
        for lemma, _, words in (line.partition("::") for line in read_lines(path)):
            pooled[_pool(lemma)].update(filter(_is_one_word, words.split(";")))
    for entries in golds.values():
        for (lemma, _), gold in entries.items():
            pooled[lemma].update(gold)
    splits = {}
    for split, entries in golds.items():
        if missing := [name for lemma, name in entries if not uses.find(lemma, name)]:
            raise WicexpError(
                f"{files[split]} has {len(missing):,} ids without a sentence, such as {min(missing)[:40]}."
            )
        has_unique_ids = len({name for _, name in entries}) == len(entries)
        splits[split] = [
            Item(name if has_unique_ids else f"{lemma} {name}", lemma, use, gold, sorted(pooled[lemma]))
            for (lemma, name), gold in entries.items()
            if gold and (use := uses.find(lemma, name))
        ]
        if not splits[split]:
            raise CannotScore(f"{files[split]} has no item with a substitute of one word, and only those are ranked.")
    dropped = sum(map(len, golds.values())) - sum(map(len, splits.values()))
    return Substitutions(splits, [] if wants_test else uses.all, {"items without a substitute of one word": dropped})


def _gold_files(location: Path, *, wants_test: bool) -> dict[str, Path]:
    """By split. A file that is named stands for itself, or for the gold of the same name, and for no other."""
    if location.is_file() and (named := location.with_suffix(".gold")).is_file():
        return {"dev" if named.stem.endswith("trial") or not wants_test else "test": named}
    folder = location if location.is_dir() else location.parent
    files = {}
    for split, pattern in (("dev", "*trial.gold"), ("test", "*test.gold")):
        if find_file(folder, pattern) and (wants_test or split == "dev"):
            files[split] = require_file(folder, pattern)
    if not files and wants_test and find_file(folder, "*.gold"):
        files["test"] = require_file(folder, "*.gold")
    if not files:
        raise WicexpError(f"{folder} has no file of substitutes, such as lst_test.gold. Give the data set's folder.")
    return files


def _candidates_file(folder: Path, golds: list[Path]) -> Path | None:
    """One that is named after another gold file than these is that one's."""
    own_names = {gold.name.partition(".")[0] for gold in golds}
    other_names = {gold.name.partition(".")[0] for gold in folder.rglob("*.gold")} - own_names - {"lst"}
    files = [path for path in highest_files(folder, "*.candidates") if path.name.partition(".")[0] not in other_names]
    return next(iter(files), None)


def _pool(lemma: str) -> str:
    """bar.n.v shares its candidates with bar.n."""
    return ".".join(lemma.strip().split(".")[:2])


def _is_one_word(word: str) -> bool:
    return bool(word) and not re.search("[ -]", word)


def _read_gold(path: Path) -> dict[tuple[str, str], dict[str, int]]:
    """For each lemma and id, the substitutes of one word."""
    entries: dict[tuple[str, str], dict[str, int]] = {}
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            entry = _GOLD.fullmatch(line.strip())
            given = [_SUBSTITUTE.fullmatch(part) for part in entry[3].split(";") if part.strip()] if entry else []
            if not (entry and all(given)):
                raise WicexpError(f"{path}, line {number}: expected a line such as: bright.a 1 :: clever 3;smart 1;")
            if (key := (_pool(entry[1]), entry[2])) in entries:
                raise WicexpError(f"{path}, line {number}: {entry[1][:40]} {entry[2][:40]} has come before.")
            entries[key] = {m[1]: int(m[2]) for m in given if m and _is_one_word(m[1]) and int(m[2])}
    return entries


class _Uses:
    """The sentences by their lemma and id, since the ids of some data sets begin anew with each lemma."""

    def __init__(self) -> None:
        self._by_id: dict[str, dict[str, Use]] = defaultdict(dict)

    def add(self, lemma: str, name: str, use: Use) -> None:
        self._by_id[name][_pool(lemma)] = windowed(use)

    def find(self, lemma: str, name: str) -> Use | None:
        """An id that only one lemma has needs no lemma."""
        by_lemma = self._by_id.get(name, {})
        return next(iter(by_lemma.values())) if len(by_lemma) == 1 else by_lemma.get(lemma)

    @property
    def all(self) -> list[Use]:
        return [use for by_lemma in self._by_id.values() for use in by_lemma.values()]


def _read_uses(folder: Path, golds: list[Path]) -> _Uses:
    """From the files that are named after the golds if each has one, and else from all. The cased XML wins."""
    own_names = {gold.stem for gold in golds if not gold.stem.startswith("lst")}
    files = [*sorted(folder.rglob("*.preprocessed")), *sorted(folder.rglob("*.xml"))]
    own_files = [path for path in files if path.stem in own_names]
    uses = _Uses()
    for path in own_files if {path.stem for path in own_files} == {gold.stem for gold in golds} else files:
        for lemma, name, use in _xml_uses(path) if path.suffix == ".xml" else _preprocessed_uses(path):
            uses.add(lemma, name, use)
    return uses


def _preprocessed_uses(path: Path) -> Iterator[tuple[str, str, Use]]:
    for number, cells in enumerate((line.split("\t") for line in read_lines(path)), 1):
        if len(cells) == 4 and cells[2].isdecimal() and int(cells[2]) < len(words := tuple(cells[3].split(" "))):
            yield cells[0], cells[1], Use(words, int(cells[2]))
        elif "".join(cells).strip():
            raise WicexpError(f"{path}, line {number}: expected a lemma, an id, a word's index and a sentence.")


def _xml_uses(path: Path) -> Iterator[tuple[str, str, Use]]:
    """The file is not well-formed, so patterns read it."""
    content = _BROKEN_ENTITY.sub(r"\1;", "\n".join(read_lines(path)))
    for section in content.split('<lexelt item="'):
        lemma = section.partition('"')[0]
        for name, *texts in _CONTEXT.findall(section):
            before, word, after = map(html.unescape, texts)
            yield lemma, name, Use((*before.split(), word.strip(), *after.split()), len(before.split()))
