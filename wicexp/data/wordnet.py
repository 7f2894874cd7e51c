"""WordNet 3.0, read from its dict folder. A sense is known by its key, since the copies differ in their offsets.

NLTK's reader needs files that Debian's copy lacks, and the package wn reads only another format.
"""

import hashlib
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from wicexp.data.datasets import NLTK_CORPORA, Download, find_data, find_file, require_file, unpacked
from wicexp.data.paths import Paths
from wicexp.data.text.languages import without_accents
from wicexp.errors import WicexpError

DOWNLOAD = Download(
    "https://wordnetcode.princeton.edu/3.0/WordNet-3.0.tar.gz",
    "640db279c949a88f61f851dd54ebbb22d003f8b90b85267042ef85a3781d3a52",
)
MIRROR = Download(f"{NLTK_CORPORA}/wordnet.zip", "b3f38606f626e54c6f060548546f71f0")
PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
_OF_TYPE = dict(zip("12345nvars", ["noun", "verb", "adj", "adv", "adj"] * 2, strict=True))
_DEBIANS = Path("/usr/share/wordnet")
_RELATIONS = {"@", "@i", "~", "&", "$", "+", "\\"}
"""Hypernyms, hyponyms, similar adjectives, verb groups, and derived words."""
_EXAMPLES = re.compile(r'(?:^|[;:.,])\s*"(?![^()]*\))|;\s*"|(?<=\))\s+"')
"""Where a gloss's examples begin. A quote within brackets or within a clause is part of the definition."""
_SHORTEST_ADJECTIVE = 3
_ENDINGS = {
    "noun": "s> ses>s xes>x zes>z ches>ch shes>sh men>man ies>y",
    "verb": "s> ies>y es>e es> ed>e ed> ing>e ing>",
    "adj": "er> est> er>e est>e",
    "adv": "",
}

SynsetId = tuple[str, int]
"""A part of speech, and a place in its file."""


class Entry(NamedTuple):
    key: str
    synset: SynsetId
    rank: int
    """1 for the first sense of its lemma and part of speech."""

    @property
    def lemma(self) -> str:
        return self.key.partition("%")[0]

    @property
    def part_of_speech(self) -> str:
        return self.synset[0]

    @property
    def supersense(self) -> int:
        """The number of its lexicographer's file: one of 45 coarse classes, such as noun.animal."""
        return int(self.key.partition("%")[2][2:4])


class Synset(NamedTuple):
    words: list[str]
    definition: str
    """Whole, but without its example sentences."""
    unquoted_definition: str
    """What an encoder reads. It stops at the first quote, so that it holds no example: those are in WiC."""
    related: list[SynsetId]
    hypernyms: list[SynsetId]


class WordNet:
    def __init__(self, folder: Path) -> None:
        index = find_file(folder, "index.sense") or require_file(folder, "index.sense")
        try:
            content = index.read_bytes()
            self._data = {part: index.with_name(f"data.{part}").read_bytes() for part in PARTS_OF_SPEECH}
            self._lines: dict[str, list[str]] = defaultdict(list)
            for line in content.decode().splitlines():
                self._lines[line.partition("%")[0]].append(line)
            self._exceptions = {
                (words[0], part): words[1:]
                for part in PARTS_OF_SPEECH
                if (path := index.with_name(f"{part}.exc")).exists()
                for words in filter(None, map(str.split, path.read_text("utf-8").splitlines()))
            }
        except (OSError, ValueError) as error:
            raise WicexpError(f"{folder} is not a whole copy of WordNet: {error}.") from error
        self.digest, self._folder = hashlib.sha256(b"".join([content, *self._data.values()])).hexdigest(), folder
        self._entries = lru_cache(None)(self._read_entries)

    def senses(self, lemma: str, part_of_speech: str | None = None) -> list[Entry]:
        """From the first sense on."""
        entries = self._entries(lemma.lower().replace(" ", "_"))
        return [entry for entry in entries if part_of_speech in (None, entry.part_of_speech)]

    def entry(self, key: str) -> Entry | None:
        return next((entry for entry in self._entries(key.partition("%")[0]) if entry.key == key), None)

    def senses_of_form(self, form: str, part_of_speech: str | None = None) -> list[Entry]:
        """Those of each lemma that this may be a form of. In a phrase, the first or the last word is inflected."""
        words, found = without_accents(form).lower().replace("’", "'").split(), []
        for part in [part_of_speech] if part_of_speech else PARTS_OF_SPEECH if words else ():
            lemmas = ["_".join([*words[:-1], base]) for base in self._bases(words[-1], part)]
            lemmas += ["_".join([base, *words[1:]]) for base in self._bases(words[0], part)]
            lemmas += [lemma.replace("-", "_") for lemma in lemmas if lemma not in self._lines]
            found += [entry for lemma in dict.fromkeys(lemmas) for entry in self.senses(lemma, part)]
        return found

    def synset(self, synset: SynsetId) -> Synset:
        data, start = self._data[synset[0]], synset[1]
        try:
            head, _, gloss = data[start : data.index(b"\n", start)].decode().partition("|")
            fields = head.split()
            if int(fields[0]) != start:
                raise ValueError(start)
            end = 4 + 2 * int(fields[3], 16)
            pointers = [fields[at : at + 3] for at in range(end + 1, end + 1 + 4 * int(fields[end]), 4)]
            links = [(kind, (_OF_TYPE[part], int(place))) for kind, place, part in pointers if kind in _RELATIONS]
        except (ValueError, LookupError) as error:
            raise WicexpError(f"In {self._folder}, WordNet's data.{synset[0]} does not fit its index.sense.") from error
        words = [word.partition("(")[0].replace("_", " ") for word in fields[4:end:2]]
        hypernyms = [target for kind, target in links if kind[0] == "@"]
        definition = _EXAMPLES.split(gloss, maxsplit=1)[0].strip(" ;:,")
        unquoted_definition = gloss.partition('"')[0].strip(" ;:,(")
        return Synset(words, definition, unquoted_definition, [target for _, target in links], hypernyms)

    def _bases(self, word: str, part: str) -> list[str]:
        rules = (rule.split(">") for rule in _ENDINGS[part].split())
        regular = [
            word.removesuffix(ending) + base for ending, base in rules if word.endswith(ending) and len(word) > 3
        ]
        if part == "adj":  # "lest" is no form of the numeral "l".
            regular = [base for base in regular if len(base) >= _SHORTEST_ADJECTIVE]
        return [word, *self._exceptions.get((word, part), [] if word.endswith("ss") else regular)]

    def _read_entries(self, lemma: str) -> list[Entry]:
        try:
            entries = [
                Entry(key, (_OF_TYPE[key.partition("%")[2][0]], int(place)), int(rank))
                for key, place, rank, _ in map(str.split, self._lines.get(lemma, ()))
            ]
        except (ValueError, LookupError) as error:
            raise WicexpError(f"In {self._folder}, WordNet's index.sense is damaged at {lemma!r:.40}.") from error
        return sorted(entries, key=lambda entry: (PARTS_OF_SPEECH.index(entry.part_of_speech), entry.rank))


def load_wordnet(paths: Paths) -> WordNet:
    """From data_dir, or else from Debian's packages, or else downloaded."""
    is_own = paths.data_folder and (paths.data_folder / "wordnet").exists()
    path = str(_DEBIANS) if not is_own and (_DEBIANS / "index.sense").exists() else None
    with unpacked(find_data("wordnet", "WordNet", path, ["index.sense"], [DOWNLOAD], paths, MIRROR)) as folder:
        return WordNet(folder)
