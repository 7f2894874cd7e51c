"""WordNet 3.0, read from its dict folder. Senses are identified by key, since offsets differ between copies.

NLTK's reader needs files that Debian's copy lacks, and the package wn reads only another format.
"""

import hashlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from wicexp.data.datasets import NLTK_CORPORA, Download, find_data, find_file, open_unpacked, require_file
from wicexp.data.paths import Paths
from wicexp.data.text.languages import without_accents
from wicexp.errors import WicexpError

DOWNLOAD = Download(
    "https://wordnetcode.princeton.edu/3.0/WordNet-3.0.tar.gz",
    "640db279c949a88f61f851dd54ebbb22d003f8b90b85267042ef85a3781d3a52",
)
MIRROR = Download(f"{NLTK_CORPORA}/wordnet.zip", "b3f38606f626e54c6f060548546f71f0")
PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")

_DEBIAN_FOLDER = Path("/usr/share/wordnet")
# Sense keys and pointers name the part of speech in different ways. "5" and "s" mean a satellite adjective.
_PART_OF_SPEECH_BY_DIGIT = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}
_PART_OF_SPEECH_BY_LETTER = {"n": "noun", "v": "verb", "a": "adj", "r": "adv", "s": "adj"}
_LETTER_BY_DIGIT = {"1": "n", "2": "v", "3": "a", "4": "r", "5": "s"}
_HYPERNYM_POINTERS = {"@", "@i"}
_HYPONYM_POINTER = "~"
_RELATED_POINTERS = _HYPERNYM_POINTERS | {_HYPONYM_POINTER, "&", "$", "+", "\\"}
"""Hypernyms, hyponyms, similar adjectives, verb groups, and derived words."""
_FIELDS_IN_A_POINTER = 4
_EXAMPLES_START = re.compile(r'(?:^|[;:.,])\s*"(?![^()]*\))|;\s*"|(?<=\))\s+"')
"""Matches where a gloss's examples begin. A quote within brackets or within a clause belongs to the definition."""
_EXAMPLE = re.compile(r'"([^"]*\w[^"]*)(?:"|$)')
"""Matches one example. A few lack their closing quote."""
_SHORTEST_INFLECTED_WORD = 4
_SHORTEST_ADJECTIVE = 3
_SUFFIX_RULES = {
    "noun": [
        ("s", ""),
        ("ses", "s"),
        ("xes", "x"),
        ("zes", "z"),
        ("ches", "ch"),
        ("shes", "sh"),
        ("men", "man"),
        ("ies", "y"),
    ],
    "verb": [("s", ""), ("ies", "y"), ("es", "e"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")],
    "adj": [("er", ""), ("est", ""), ("er", "e"), ("est", "e")],
    "adv": [],
}
"""WordNet's rules of detachment: the ending of an inflected form, and the lemma's ending that replaces it."""

SynsetId = tuple[str, int]
"""A part of speech, and the synset's byte offset in the data file for that part of speech."""


class Synset(NamedTuple):
    """A set of synonyms, with their shared definition and their links to other synsets."""

    words: list[str]
    definition: str
    """The whole gloss without its example sentences."""
    unquoted_definition: str
    """The definition to encode. It is cut at the first quote to exclude example sentences, which WiC uses."""
    examples: list[str]
    related: list[SynsetId]
    hypernyms: list[SynsetId]
    hyponyms: list[SynsetId]


@dataclass(frozen=True, order=True, repr=False)
class WordNetSense:
    """One sense of one lemma in WordNet 3.0.

    Attributes:
        key: The sense key, such as "bank%1:17:01::". SemCor and the WSD benchmarks name senses by it.
        synset: An id that synonymous senses share. It differs between copies of WordNet, so store keys instead.
        rank: 1 for the first sense of its lemma and part of speech, which is the most frequent one in SemCor.
        tag_count: How often SemCor has this sense, by WordNet's own count.
    """

    key: str
    synset: SynsetId
    rank: int
    tag_count: int = field(compare=False)
    _wordnet: "WordNet" = field(compare=False)

    def __repr__(self) -> str:
        return f"WordNetSense(key={self.key!r}, gloss={self.gloss!r})"

    @property
    def lemma(self) -> str:
        """The lemma as the key spells it: in lower case, with underscores for spaces."""
        return self.key.partition("%")[0]

    @property
    def part_of_speech(self) -> str:
        """The part of speech: "noun", "verb", "adj" or "adv"."""
        return self.synset[0]

    @property
    def name(self) -> str:
        """The synset's name in NLTK's form, such as "bank.n.01": its first word, its type and that word's rank.

        Synonyms share the name, so the financial sense of "bank" is "depository_financial_institution.n.01".
        """
        first_word = self._wordnet.synset(self.synset).words[0].lower().replace(" ", "_")
        type_letter = _type_letter(self.key)
        senses = self._wordnet.senses(first_word, self.part_of_speech)
        if type_letter == "s":  # NLTK 3.10 numbers satellite adjectives among themselves.
            senses = [sense for sense in senses if _type_letter(sense.key) == "s"]
        number = 1 + [sense.synset for sense in senses].index(self.synset)
        return f"{first_word}.{type_letter}.{number:02}"

    @property
    def supersense(self) -> int:
        """The number of the lexicographer's file, which is one of 45 coarse classes such as noun.animal."""
        _, lexicographers_file, *_ = self.key.partition("%")[2].split(":")
        return int(lexicographers_file)

    @property
    def gloss(self) -> str:
        """The definition, without its example sentences."""
        return self._wordnet.synset(self.synset).definition

    @property
    def examples(self) -> list[str]:
        """The synset's example sentences, which may show a synonym in place of this lemma.

        Many of WiC's sentences are among them, so a model that trains on them has seen WiC's dev and test text.
        """
        return self._wordnet.synset(self.synset).examples

    @property
    def synonyms(self) -> list[str]:
        """The words of the synset, this lemma included, with WordNet's capitals and with spaces in phrases."""
        return self._wordnet.synset(self.synset).words


class WordNet:
    """The senses of English words in WordNet 3.0. Create an instance with `load_wordnet`."""

    def __init__(self, folder: Path) -> None:
        """Read the files that lie beside index.sense, at any depth in `folder`."""
        index_file = find_file(folder, "index.sense") or require_file(folder, "index.sense")
        try:
            index = index_file.read_bytes()
            self._data_files = {name: index_file.with_name(f"data.{name}").read_bytes() for name in PARTS_OF_SPEECH}
            self._index_lines = _lines_by_lemma(index.decode())
            self._irregular_forms = _read_irregular_forms(index_file.parent)
        except (OSError, ValueError) as error:
            raise WicexpError(f"{folder} is not a whole copy of WordNet: {error}.") from error
        digest = hashlib.sha256(index)
        for part_of_speech in PARTS_OF_SPEECH:
            digest.update(self._data_files[part_of_speech])
        self.digest = digest.hexdigest()
        self._folder = folder
        self._parsed_senses: dict[str, list[WordNetSense]] = {}

    def __repr__(self) -> str:
        return f"<WordNet of {len(self._index_lines):,} lemmas>"

    def lemmas(self) -> list[str]:
        """List every lemma, in lower case and with underscores for spaces."""
        return list(self._index_lines)

    def senses(self, lemma: str, part_of_speech: str | None = None) -> list[WordNetSense]:
        """Look up the senses of a lemma.

        Args:
            lemma: A word or a phrase without inflection, in any case, with spaces or underscores.
            part_of_speech: "noun", "verb", "adj" or "adv". By default, all four in that order.

        Returns:
            The senses in WordNet's order, or an empty list if WordNet lacks the lemma.
        """
        senses = self._senses_of_lemma(lemma.lower().replace(" ", "_"))
        if part_of_speech is None:
            return list(senses)
        _require_part_of_speech(part_of_speech)
        return [sense for sense in senses if sense.part_of_speech == part_of_speech]

    def sense(self, key: str) -> WordNetSense | None:
        """Look up a sense by its key.

        Args:
            key: A sense key, such as "bank%1:17:01::".

        Returns:
            The sense, or None if WordNet 3.0 lacks the key.
        """
        for sense in self._senses_of_lemma(key.partition("%")[0]):
            if sense.key == key:
                return sense
        return None

    def senses_of_form(self, form: str, part_of_speech: str | None = None) -> list[WordNetSense]:
        """Look up the senses of every lemma that an inflected word may be a form of.

        Args:
            form: A word as a text has it, such as "saw", or a phrase whose first or last word is inflected.
            part_of_speech: "noun", "verb", "adj" or "adv". By default, all four in that order.

        Returns:
            The senses, lemma by lemma within each part of speech.
        """
        words = without_accents(form).lower().replace("’", "'").split()
        if not words:
            return []
        parts_of_speech: tuple[str, ...] = PARTS_OF_SPEECH
        if part_of_speech:
            _require_part_of_speech(part_of_speech)
            parts_of_speech = (part_of_speech,)
        senses = []
        for candidate_pos in parts_of_speech:
            for lemma in self._possible_lemmas(words, candidate_pos):
                senses += self.senses(lemma, candidate_pos)
        return senses

    def synset(self, synset: SynsetId) -> Synset:
        """Read a synset from its line in a data file."""
        part_of_speech, offset = synset
        data = self._data_files[part_of_speech]
        try:
            line = data[offset : data.index(b"\n", offset)].decode()
            return _parse_synset(line, offset)
        except (ValueError, LookupError) as error:
            raise WicexpError(
                f"In {self._folder}, WordNet's data.{part_of_speech} does not fit its index.sense."
            ) from error

    def _possible_lemmas(self, words: list[str], part_of_speech: str) -> list[str]:
        """List candidate lemmas for a phrase whose last or first word is inflected. Hyphens may replace spaces."""
        lemmas = ["_".join([*words[:-1], base]) for base in self._base_forms(words[-1], part_of_speech)]
        lemmas += ["_".join([base, *words[1:]]) for base in self._base_forms(words[0], part_of_speech)]
        lemmas += [lemma.replace("-", "_") for lemma in lemmas if lemma not in self._index_lines]
        # Remove duplicates, keeping the order.
        return list(dict.fromkeys(lemmas))

    def _base_forms(self, word: str, part_of_speech: str) -> list[str]:
        """List the word itself and its candidate base forms, whether or not they are in WordNet."""
        if (word, part_of_speech) in self._irregular_forms:
            return [word, *self._irregular_forms[word, part_of_speech]]
        if word.endswith("ss") or len(word) < _SHORTEST_INFLECTED_WORD:
            return [word]
        rules = _SUFFIX_RULES[part_of_speech]
        bases = [word.removesuffix(ending) + replacement for ending, replacement in rules if word.endswith(ending)]
        # Without this limit, "lest" would be the superlative of the numeral "l".
        if part_of_speech == "adj":
            bases = [base for base in bases if len(base) >= _SHORTEST_ADJECTIVE]
        return [word, *bases]

    def _senses_of_lemma(self, lemma: str) -> list[WordNetSense]:
        """Return a lemma's senses, parsing its lines of index.sense on first use."""
        if lemma not in self._index_lines:
            return []
        if lemma not in self._parsed_senses:
            try:
                senses = [self._parse_sense(line) for line in self._index_lines[lemma]]
            except (ValueError, LookupError) as error:
                raise WicexpError(f"In {self._folder}, WordNet's index.sense is damaged at {lemma!r:.40}.") from error
            senses.sort(key=lambda sense: (PARTS_OF_SPEECH.index(sense.part_of_speech), sense.rank))
            self._parsed_senses[lemma] = senses
        return self._parsed_senses[lemma]

    def _parse_sense(self, line: str) -> WordNetSense:
        key, offset, rank, tag_count = line.split()
        synset = (part_of_speech_of_key(key), int(offset))
        return WordNetSense(key, synset, int(rank), int(tag_count), self)


def load_wordnet(data_dir: str | os.PathLike[str] | None = None) -> WordNet:
    """Load WordNet 3.0 from `data_dir`, or else from Debian's packages, or else by downloading it once.

    Args:
        data_dir: A folder that has WordNet's archive or its contents in `wordnet/`. By default, `WICEXP_DATA`.

    Returns:
        The WordNet, whose `senses(lemma)` have keys, glosses and examples.
    """
    return open_wordnet(Paths.from_environment(data_dir))


def open_wordnet(paths: Paths) -> WordNet:
    """Load WordNet as `load_wordnet` does, from a job's data folder or cache folder."""
    is_in_data_folder = paths.data_folder is not None and (paths.data_folder / "wordnet").exists()
    debian_copy = None
    if not is_in_data_folder and (_DEBIAN_FOLDER / "index.sense").exists():
        debian_copy = str(_DEBIAN_FOLDER)
    locations = find_data(
        "wordnet",
        title="WordNet",
        path=debian_copy,
        files=["index.sense"],
        downloads=[DOWNLOAD],
        paths=paths,
        mirror=MIRROR,
    )
    with open_unpacked(locations) as folder:
        return WordNet(folder)


def part_of_speech_of_key(key: str) -> str:
    """Return the part of speech that the digit after a sense key's % stands for."""
    return _PART_OF_SPEECH_BY_DIGIT[key.partition("%")[2][0]]


def _type_letter(key: str) -> str:
    return _LETTER_BY_DIGIT[key.partition("%")[2][0]]


def _require_part_of_speech(name: str) -> None:
    if name not in PARTS_OF_SPEECH:
        raise WicexpError(f"part_of_speech={name!r} is not valid: give one of {', '.join(PARTS_OF_SPEECH)}.")


def _lines_by_lemma(index: str) -> dict[str, list[str]]:
    lines = defaultdict(list)
    for line in index.splitlines():
        lines[line.partition("%")[0]].append(line)
    return dict(lines)


def _read_irregular_forms(folder: Path) -> dict[tuple[str, str], list[str]]:
    """Map each irregular form, with its part of speech, to its lemmas. A copy of WordNet may lack these files."""
    irregular_forms = {}
    for part_of_speech in PARTS_OF_SPEECH:
        path = folder / f"{part_of_speech}.exc"
        if not path.exists():
            continue
        for line in path.read_text("utf-8").splitlines():
            if line.strip():
                form, *lemmas = line.split()
                irregular_forms[form, part_of_speech] = lemmas
    return irregular_forms


def _parse_synset(line: str, offset: int) -> Synset:
    """Parse `offset file type word_count (word id)... pointer_count (symbol offset type words)... | gloss`."""
    head, _, gloss = line.partition("|")
    stated_offset, _, _, hexadecimal_word_count, *fields = head.split()
    if int(stated_offset) != offset:
        raise ValueError(f"no synset starts at byte {offset}")
    # Each word takes two fields: its spelling and an id.
    words_end = 2 * int(hexadecimal_word_count, base=16)
    # An adjective may end with a mark of its position, as "galore(ip)" does.
    words = [word.partition("(")[0].replace("_", " ") for word in fields[:words_end:2]]

    pointer_count, *pointer_fields = fields[words_end:]
    related = []
    hypernyms = []
    hyponyms = []
    for number in range(int(pointer_count)):
        start = number * _FIELDS_IN_A_POINTER
        symbol, target_offset, target_type = pointer_fields[start : start + 3]
        if symbol in _RELATED_POINTERS:
            target = (_PART_OF_SPEECH_BY_LETTER[target_type], int(target_offset))
            related.append(target)
            if symbol in _HYPERNYM_POINTERS:
                hypernyms.append(target)
            elif symbol == _HYPONYM_POINTER:
                hyponyms.append(target)

    examples_start = _EXAMPLES_START.search(gloss)
    definition_end = examples_start.start() if examples_start else len(gloss)
    return Synset(
        words=words,
        definition=gloss[:definition_end].strip(" ;:,"),
        unquoted_definition=gloss.partition('"')[0].strip(" ;:,("),
        examples=[example.strip() for example in _EXAMPLE.findall(gloss, definition_end)],
        related=related,
        hypernyms=hypernyms,
        hyponyms=hyponyms,
    )
