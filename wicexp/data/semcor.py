"""Text whose words are tagged with WordNet's senses: SemCor's own files, and the XML of Raganato et al. (2017)."""

import hashlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from sys import intern
from typing import NamedTuple
from xml.etree import ElementTree

from wicexp.data.datasets import NLTK_CORPORA, Download, find_data, find_file, require_file, unpacked
from wicexp.data.paths import Paths
from wicexp.data.text.find_target import find_use
from wicexp.data.text.lemmas import lemma as lemma_of
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Use, Words
from wicexp.data.wordnet import Entry, WordNet
from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, Columns, read_lines, read_table

log = logging.getLogger(__name__)

SEMCOR = Download(
    "https://web.eecs.umich.edu/~mihalcea/downloads/semcor/semcor3.0.tar.gz",
    "a8000014d6fc864f8bd9d83c62be601151cadd617c6554a39a1ad38b4b3f017b",
)
MIRROR = Download(f"{NLTK_CORPORA}/semcor.zip", "46c095f0ab7090132567f87252af724f")
SEMCOR_TAGS_DIGEST = "3d4a22b0f3311a2798bbea94a0fcf44ee6172b90156817f523f4aab1aaef7141"
"""Of the keys in the archive, however it was packed."""
_TOKEN = re.compile(r'<(?:wf|punc)\b(?:[^>]*? lemma="?([^ >"]+)[^>]*? lexsn="?([^ >"]+))?[^>]*>([^<]+)<')
"""The attributes have quotes only in NLTK's copy."""
_LIKE_A_KEY = re.compile(r"\S+%\d\S*:\S*")
_COLUMNS = Columns(
    ("sentence", "sense"),
    ("word", "start", "end"),
    {"text": "sentence", "context": "sentence", "lemma": "word", "target": "word"}
    | dict.fromkeys(["key", "label", "cluster"], "sense"),
)
_CASED = Tokenizer(lowercase=False)
_POSITION_MARK = re.compile(r"\([a-z]+\)")
_AS_WRITTEN = {"``": '"', "''": '"', "`": "'", "-LRB-": "(", "-RRB-": ")"}
_PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "adj": "adj", "a": "adj", "j": "adj", "adv": "adv", "r": "adv"}


class Tagged(NamedTuple):
    use: Use
    keys: tuple[str, ...]
    """Any one of them is right."""
    lemma: str
    part_of_speech: str | None = None
    id: str = ""


def load_tagged(paths: Paths, wordnet: WordNet, path: str | None = None) -> list[Tagged]:
    """The uses to learn senses from, with only the keys that WordNet has: SemCor, or those at `path`."""
    found = find_data("semcor", "SemCor", path, ["br-*", "*.data.xml"], [SEMCOR], paths, MIRROR)
    with unpacked(found) as location:
        files = sorted(filter(Path.is_file, location.rglob("br-*")), key=lambda file: file.parts[-3:])
        if files:
            all_uses = list(_read_semcor(files))
        else:
            all_uses = read_instances(
                find_file(location, "semcor.data.xml") or require_file(location, "*.data.xml", "train")
            )
    if found[0].name == SEMCOR.name and _tags_digest(all_uses) != SEMCOR_TAGS_DIGEST:
        raise WicexpError(
            f"{found[0]} does not hold the tags of SemCor 3.0. Download it again or, if you altered it, rename it."
        )
    with_known_keys = (item._replace(keys=tuple(filter(wordnet.entry, item.keys))) for item in all_uses)
    tagged = [item for item in with_known_keys if item.keys]
    if not tagged:
        raise WicexpError(f"{found[0]} has no word that is tagged with a sense of WordNet 3.0.")
    if path and not files and (unknown := len(all_uses) - len(tagged)):
        log.warning(f"{unknown:,} tagged words of {found[0]} are left out, since WordNet 3.0 lacks their keys.")
    return tagged


def without_mistyped_keys(tagged: list[Tagged], wordnet: WordNet, source: str) -> list[Tagged]:
    """A table may name its senses freely, but a name that looks like one of WordNet's keys is meant to be one."""
    mistyped = {key for item in tagged for key in item.keys if _LIKE_A_KEY.fullmatch(key) and not wordnet.entry(key)}
    kept = [item for item in tagged if mistyped.isdisjoint(item.keys)]
    if mistyped:
        named = ", ".join(key[:60] for key in sorted(mistyped)[:5])
        count = len(tagged) - len(kept)
        log.warning(f"{count:,} rows of {source} are left out, since WordNet 3.0 lacks their keys, such as {named}.")
    return kept


def read_instances(path: Path) -> list[Tagged]:
    """NAME.data.xml, with the keys in NAME.gold.key.txt. An instance that has no line there has no keys."""
    gold = path.with_name(path.name.removesuffix(".xml").removesuffix(".data") + ".gold.key.txt")
    keys, instances = read_keys(gold), []
    try:
        for _, sentence in ElementTree.iterparse(path):
            if sentence.tag == "sentence":
                words = tuple(_word(element.text or "") for element in sentence)
                for index, element in enumerate(sentence):
                    name = element.get("id", "")
                    if name in keys or element.tag == "instance":
                        part = element.get("pos", "").lower()
                        part_of_speech = _PARTS_OF_SPEECH.get(part) or _PARTS_OF_SPEECH.get(part[:1])
                        lemma = element.get("lemma", words[index])
                        instances.append(Tagged(Use(words, index), keys.get(name, ()), lemma, part_of_speech, name))
                sentence.clear()
    except ElementTree.ParseError as error:
        raise WicexpError(f"{path} is cut short or is not well-formed XML ({error}).") from error
    if missing := keys.keys() - {instance.id for instance in instances}:
        raise WicexpError(f"{gold} has {len(missing):,} ids that are not in {path.name}, such as {min(missing)[:60]}.")
    if not keys:
        raise WicexpError(f"{gold} has no answers in it.")
    return instances


def read_keys(path: Path) -> dict[str, tuple[str, ...]]:
    """The standard scorer's format: an id and its keys on each line."""
    return {fields[0]: tuple(fields[1:]) for fields in map(str.split, read_lines(path)) if len(fields) > 1}


def read_tagged_table(path: Path) -> list[Tagged]:
    """The user's own, with any names for the senses. Such a name counts only within its word."""
    bad, tagged = BadRows(path), []
    for row in read_table(path, _COLUMNS):
        word, sense, start, end = (row.cells.get(name, "").strip() for name in ("word", "sense", "start", "end"))
        try:
            if row.fault or not sense:
                raise WicexpError(row.fault or "it has no sense")
            if (start or end) and not (start.isdecimal() and end.isdecimal()):
                raise WicexpError(f"start and end are {start[:20]!r} and {end[:20]!r}, not two whole numbers")
            use = find_use(row.cells["sentence"], word or None, (int(start[:12]), int(end[:12])) if start else None)
        except WicexpError as error:
            bad.add(row, str(error))
            continue
        tagged.append(Tagged(use, (sense,), lemma_of((word or use.words[use.focus]).lower())))
    bad.refuse()
    if not tagged:
        raise WicexpError(f"{path} has no rows below its header.")
    return tagged


def definition_use(wordnet: WordNet, entry: Entry) -> Use:
    """The lemma at the head of its definition, as a dictionary has it."""
    lemma = entry.lemma.replace("_", " ")
    start = 3 if entry.part_of_speech == "verb" else 0
    text = f"{'to ' * bool(start)}{lemma}: {wordnet.synset(entry.synset).unquoted_definition}"
    end = start + len(lemma)
    rest = [token for token in _CASED.tokenize(text) if token.start >= end]
    return Use(Words.of(text, [*[("to", 0, 2)] * bool(start), (lemma, start, end), *rest]), int(bool(start)))


def _read_semcor(files: list[Path]) -> Iterator[Tagged]:
    for file in files:
        for sentence in file.read_text("utf-8", "replace").split("<s ")[1:]:
            tokens = _TOKEN.findall(sentence)
            words = tuple(_word(text) for _, _, text in tokens)
            for index, (lemma, senses, _) in enumerate(tokens):
                if senses:
                    keys = tuple(intern(f"{lemma}%{sense}") for sense in _POSITION_MARK.sub("", senses).split(";"))
                    yield Tagged(Use(words, index), keys, intern(lemma))


def _tags_digest(tagged: list[Tagged]) -> str:
    return hashlib.sha256(" ".join(key for item in tagged for key in item.keys).encode()).hexdigest()


def _word(text: str) -> str:
    return intern(_AS_WRITTEN.get(text) or text.replace("_", " "))
