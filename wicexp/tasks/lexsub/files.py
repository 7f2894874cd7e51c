"""The files of SemEval-2007's substitution task, as Melamud prepared them."""

import html
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from wicexp.datasets import find_file
from wicexp.errors import WicexpError
from wicexp.io.rows import read_lines
from wicexp.text.focus import windowed
from wicexp.text.uses import Use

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


def read_items(folder: Path, wants_test: bool) -> dict[str, list[Item]]:
    """The trial sentences are dev. Substitutes with a space or a hyphen are left out, and items that have no other."""
    files = {"dev": find_file(folder, "*trial.gold"), "test": find_file(folder, "*test.gold") if wants_test else None}
    files["test"] = files["test"] or (find_file(folder, "*.gold") if wants_test and not files["dev"] else None)
    golds = {split: _read_gold(path) for split, path in files.items() if path}
    if not golds:
        raise WicexpError(f"{folder} has no file of substitutes, such as lst_test.gold. Give the data set's folder.")
    uses, pooled = _read_uses(folder), defaultdict[str, set[str]](set)
    if path := find_file(folder, "*.candidates"):
        for lemma, _, words in (line.partition("::") for line in read_lines(path)):
            pooled[_pool(lemma)].update(filter(_is_one_word, words.split(";")))
    for lemma, gold in (entry for split in golds.values() for entry in split.values()):
        pooled[_pool(lemma)].update(gold)
    splits = {}
    for split, entries in golds.items():
        if missing := entries.keys() - uses.keys():
            raise WicexpError(
                f"{files[split]} has {len(missing):,} ids without a sentence, such as {min(missing)[:40]}."
            )
        splits[split] = [
            Item(name, _pool(lemma), uses[name], gold, sorted(pooled[_pool(lemma)]))
            for name, (lemma, gold) in entries.items()
            if gold
        ]
    return splits


def _pool(lemma: str) -> str:
    """bar.n.v shares its candidates with bar.n."""
    return ".".join(lemma.strip().split(".")[:2])


def _is_one_word(word: str) -> bool:
    return bool(word) and not re.search("[ -]", word)


def _read_gold(path: Path) -> dict[str, tuple[str, dict[str, int]]]:
    entries = {}
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            entry = _GOLD.fullmatch(line.strip())
            given = [_SUBSTITUTE.fullmatch(part) for part in entry[3].split(";") if part.strip()] if entry else []
            if not (entry and all(given)):
                raise WicexpError(f"{path}, line {number}: expected a line such as: bright.a 1 :: clever 3;smart 1;")
            entries[entry[2]] = entry[1], {m[1]: int(m[2]) for m in given if m and _is_one_word(m[1]) and int(m[2])}
    return entries


def _read_uses(folder: Path) -> dict[str, Use]:
    """The XML has the cased text. It is not well-formed, so a pattern reads it."""
    uses = {}
    for path in sorted(folder.rglob("*.preprocessed")):
        for number, cells in enumerate((line.split("\t") for line in read_lines(path)), 1):
            if len(cells) == 4 and cells[2].isdecimal() and int(cells[2]) < len(words := tuple(cells[3].split(" "))):
                uses[cells[1]] = windowed(Use(words, int(cells[2])))
            elif "".join(cells).strip():
                raise WicexpError(f"{path}, line {number}: expected a lemma, an id, a word's index and a sentence.")
    for path in sorted(folder.rglob("*.xml")):
        for name, *texts in _CONTEXT.findall(_BROKEN_ENTITY.sub(r"\1;", "\n".join(read_lines(path)))):
            before, word, after = map(html.unescape, texts)
            uses[name] = windowed(Use((*before.split(), word.strip(), *after.split()), len(before.split())))
    return uses
