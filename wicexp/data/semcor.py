"""Text whose words are tagged with senses: SemCor's own files, the XML of Raganato et al. (2017), and users' tables."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from sys import intern
from typing import NamedTuple
from xml.etree import ElementTree

from wicexp.data.datasets import NLTK_CORPORA, Download, find_data, find_file, open_unpacked, require_file
from wicexp.data.paths import Paths
from wicexp.data.text.find_target import find_use
from wicexp.data.text.lemmas import lemma as lemma_of
from wicexp.data.text.tokenizer import Token, Tokenizer
from wicexp.data.text.uses import Use, Words
from wicexp.data.wordnet import WordNet, WordNetSense, open_wordnet, part_of_speech_of_key
from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, Columns, Row, read_lines, read_table

log = logging.getLogger(__name__)

SEMCOR = Download(
    "https://web.eecs.umich.edu/~mihalcea/downloads/semcor/semcor3.0.tar.gz",
    "a8000014d6fc864f8bd9d83c62be601151cadd617c6554a39a1ad38b4b3f017b",
)
MIRROR = Download(f"{NLTK_CORPORA}/semcor.zip", "46c095f0ab7090132567f87252af724f")
SEMCOR_TAGS_DIGEST = "3d4a22b0f3311a2798bbea94a0fcf44ee6172b90156817f523f4aab1aaef7141"
"""The digest of all sense keys in the archive, which does not depend on how the archive was packed."""

_SEMCOR_TOKEN = re.compile(r'<(?:wf|punc)\b(?:[^>]*? lemma="?([^ >"]+)[^>]*? lexsn="?([^ >"]+))?[^>]*>([^<]+)<')
"""Captures a token's lemma, senses and text. The attributes have quotes only in NLTK's copy."""
_ADJECTIVE_POSITION = re.compile(r"\([a-z]+\)")
_LIKE_A_SENSE_KEY = re.compile(r"\S+%\d\S*:\S*")
_TABLE_COLUMNS = Columns(
    required=("sentence", "sense"),
    optional=("word", "start", "end"),
    aliases={
        "text": "sentence",
        "context": "sentence",
        "lemma": "word",
        "target": "word",
        "key": "sense",
        "label": "sense",
        "cluster": "sense",
    },
)
_MOST_DIGITS_IN_AN_OFFSET = 12
_CASED = Tokenizer(lowercase=False)
_TREEBANK_ESCAPES = {"``": '"', "''": '"', "`": "'", "-LRB-": "(", "-RRB-": ")"}
_PART_OF_SPEECH_BY_TAG = {"n": "noun", "v": "verb", "adj": "adj", "a": "adj", "j": "adj", "adv": "adv", "r": "adv"}


class TaggedWord(NamedTuple):
    """A word in its sentence, with the sense that it has there.

    Attributes:
        use: The sentence's words and this word's index among them. A phrase such as "grand jury" is one word.
        keys: The gold sense keys. Nearly always there is one key. If there are several, each counts as correct.
        lemma: The lemma, with underscores for spaces.
        part_of_speech: "noun", "verb", "adj" or "adv". `load_semcor` always sets it.
        id: The instance's id, where the file has ids.
    """

    use: Use
    keys: tuple[str, ...]
    lemma: str
    part_of_speech: str | None = None
    id: str = ""

    @property
    def sense_key(self) -> str:
        """The first gold sense key."""
        return self.keys[0]


class TaggedSentence(NamedTuple):
    """A sentence of SemCor.

    Attributes:
        words: All its words and punctuation marks.
        tagged_words: The words that are tagged with a sense, from left to right.
    """

    words: tuple[str, ...]
    tagged_words: list[TaggedWord]

    def __repr__(self) -> str:
        return f"<TaggedSentence {' '.join(self.words)!r} with {len(self.tagged_words)} tagged words>"


def load_semcor(data_dir: str | os.PathLike[str] | None = None) -> list[TaggedSentence]:
    """Load SemCor from `data_dir`, or else by downloading it once. WordNet is needed too, and is found the same way.

    Args:
        data_dir: A folder that has SemCor 3.0's archive, its contents, or the XML of Raganato et al. in `semcor/`.
            By default, `WICEXP_DATA`.

    Returns:
        The sentences that have a tagged word, in the corpus's order. Tags that WordNet 3.0 lacks are left out.
    """
    paths = Paths.from_environment(data_dir)
    sentences: list[TaggedSentence] = []
    for word in load_tagged(paths, open_wordnet(paths)):
        # The uses of one sentence share one tuple. Comparing by identity keeps a repeated sentence apart.
        if not sentences or sentences[-1].words is not word.use.words:
            sentences.append(TaggedSentence(word.use.words, []))
        part_of_speech = word.part_of_speech or part_of_speech_of_key(word.sense_key)
        sentences[-1].tagged_words.append(word._replace(part_of_speech=part_of_speech))
    return sentences


def load_tagged(paths: Paths, wordnet: WordNet, path: str | None = None) -> list[TaggedWord]:
    """Read the tagged words of SemCor, or of the corpus at `path`, keeping only the keys that WordNet has."""
    locations = find_data(
        "semcor",
        title="SemCor",
        path=path,
        files=["br-*", "*.data.xml"],
        downloads=[SEMCOR],
        paths=paths,
        mirror=MIRROR,
    )
    source = locations[0]
    with open_unpacked(locations) as location:
        semcor_files = _semcor_files(location)
        if semcor_files:
            all_words = list(_read_semcor(semcor_files))
        else:
            xml_file = find_file(location, "semcor.data.xml") or require_file(location, "*.data.xml", split="train")
            all_words = read_instances(xml_file)
    if source.name == SEMCOR.name and _tags_digest(all_words) != SEMCOR_TAGS_DIGEST:
        raise WicexpError(
            f"{source} does not hold the tags of SemCor 3.0. Download it again or, if you altered it, rename it."
        )

    tagged = []
    for word in all_words:
        known_keys = tuple(key for key in word.keys if wordnet.sense(key))
        if known_keys:
            tagged.append(word._replace(keys=known_keys))
    if not tagged:
        raise WicexpError(f"{source} has no word that is tagged with a sense of WordNet 3.0.")
    left_out = len(all_words) - len(tagged)
    is_users_xml = path and not semcor_files
    if is_users_xml and left_out:
        log.warning(f"{left_out:,} tagged words of {source} are left out, since WordNet 3.0 lacks their keys.")
    return tagged


def without_mistyped_keys(tagged: list[TaggedWord], wordnet: WordNet, source: str) -> list[TaggedWord]:
    """Drop the rows whose sense looks like a sense key but is not in WordNet. Any other sense name is allowed."""
    keys = {key for word in tagged for key in word.keys}
    mistyped = {key for key in keys if _LIKE_A_SENSE_KEY.fullmatch(key) and not wordnet.sense(key)}
    kept = [word for word in tagged if mistyped.isdisjoint(word.keys)]
    if mistyped:
        named = ", ".join(key[:60] for key in sorted(mistyped)[:5])
        count = len(tagged) - len(kept)
        log.warning(f"{count:,} rows of {source} are left out, since WordNet 3.0 lacks their keys, such as {named}.")
    return kept


def read_instances(path: Path) -> list[TaggedWord]:
    """Read NAME.data.xml, with the keys in NAME.gold.key.txt. An instance missing from that file has no keys."""
    name = path.name.removesuffix(".xml").removesuffix(".data")
    gold = path.with_name(f"{name}.gold.key.txt")
    keys = read_keys(gold)
    instances: list[TaggedWord] = []
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "sentence":
                instances += _instances_in(element, keys)
                element.clear()
    except ElementTree.ParseError as error:
        raise WicexpError(f"{path} is cut short or is not well-formed XML ({error}).") from error
    missing = keys.keys() - {instance.id for instance in instances}
    if missing:
        raise WicexpError(f"{gold} has {len(missing):,} ids that are not in {path.name}, such as {min(missing)[:60]}.")
    if not keys:
        raise WicexpError(f"{gold} has no answers in it.")
    return instances


def _instances_in(sentence: ElementTree.Element, keys: dict[str, tuple[str, ...]]) -> Iterator[TaggedWord]:
    """Yield each word of a <sentence> element that is an <instance> or has gold keys."""
    words = tuple(_unescape(element.text or "") for element in sentence)
    for index, element in enumerate(sentence):
        instance_id = element.get("id", "")
        if instance_id in keys or element.tag == "instance":
            tag = element.get("pos", "").lower()
            yield TaggedWord(
                use=Use(words, index),
                keys=keys.get(instance_id, ()),
                lemma=element.get("lemma", words[index]),
                part_of_speech=_PART_OF_SPEECH_BY_TAG.get(tag) or _PART_OF_SPEECH_BY_TAG.get(tag[:1]),
                id=instance_id,
            )


def read_keys(path: Path) -> dict[str, tuple[str, ...]]:
    """Read the standard scorer's format, which has an instance's id and its sense keys on each line."""
    keys = {}
    for line in read_lines(path):
        fields = line.split()
        if len(fields) > 1:
            keys[fields[0]] = tuple(fields[1:])
    return keys


def read_tagged_table(path: Path) -> list[TaggedWord]:
    """Read a user's table of tagged words. Senses may have any names, which need only be unique within a lemma."""
    bad_rows = BadRows(path)
    tagged = []
    for row in read_table(path, _TABLE_COLUMNS):
        try:
            tagged.append(_tagged_word_in(row))
        except WicexpError as error:
            bad_rows.add(row, str(error))
    bad_rows.refuse()
    if not tagged:
        raise WicexpError(f"{path} has no rows below its header.")
    return tagged


def _tagged_word_in(row: Row) -> TaggedWord:
    """Parse one row of a user's table, or raise an error that says what is wrong with the row."""
    if row.fault:
        raise WicexpError(row.fault)
    sense = row.cells.get("sense", "").strip()
    if not sense:
        raise WicexpError("it has no sense")
    start = row.cells.get("start", "").strip()
    end = row.cells.get("end", "").strip()
    span = None
    if start or end:
        if not (start.isdecimal() and end.isdecimal()):
            raise WicexpError(f"start and end are {start[:20]!r} and {end[:20]!r}, not two whole numbers")
        span = (int(start[:_MOST_DIGITS_IN_AN_OFFSET]), int(end[:_MOST_DIGITS_IN_AN_OFFSET]))
    word = row.cells.get("word", "").strip()
    use = find_use(row.cells["sentence"], word, span)
    form = word or use.words[use.focus]
    return TaggedWord(use, (sense,), lemma_of(form.lower()))


def definition_use(wordnet: WordNet, sense: WordNetSense) -> Use:
    """Put the lemma at the head of its definition as a dictionary does, as in "to bank: tip laterally"."""
    lemma = sense.lemma.replace("_", " ")
    definition = wordnet.synset(sense.synset).unquoted_definition
    prefix = "to " if sense.part_of_speech == "verb" else ""
    text = f"{prefix}{lemma}: {definition}"
    target = Token(lemma, len(prefix), len(prefix) + len(lemma))
    before = _CASED.tokenize(prefix)
    after = [token for token in _CASED.tokenize(text) if token.start >= target.end]
    return Use(Words.of(text, [*before, target, *after]), len(before))


def _semcor_files(location: Path) -> list[Path]:
    """List files such as brown1/tagfiles/br-a01, sorted by those three names and not by any parent folder."""
    files = [path for path in location.rglob("br-*") if path.is_file()]
    return sorted(files, key=lambda file: file.parts[-3:])


def _read_semcor(files: list[Path]) -> Iterator[TaggedWord]:
    """Yield the sense-tagged words of SemCor's original SGML files, in order."""
    for file in files:
        _header, *sentences = file.read_text("utf-8", errors="replace").split("<s ")
        for sentence in sentences:
            tokens = _SEMCOR_TOKEN.findall(sentence)
            words = tuple(_unescape(text) for _, _, text in tokens)
            for index, (lemma, senses, _) in enumerate(tokens):
                if senses:
                    key_endings = _ADJECTIVE_POSITION.sub("", senses).split(";")
                    keys = tuple(intern(f"{lemma}%{ending}") for ending in key_endings)
                    yield TaggedWord(Use(words, index), keys, intern(lemma))


def _tags_digest(tagged: list[TaggedWord]) -> str:
    keys = [key for word in tagged for key in word.keys]
    return hashlib.sha256(" ".join(keys).encode()).hexdigest()


def _unescape(token: str) -> str:
    """Undo the corpus's escapes. The result is interned, since a few thousand words fill most of the corpus."""
    return intern(_TREEBANK_ESCAPES.get(token) or token.replace("_", " "))
