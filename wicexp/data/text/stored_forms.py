"""Serialise tokenizers, uses, pairs and splits for stored files and for digests.

Stored models and runs depend on every character here. The strings are the reprs that the classes had in the first
release, and must not change when a class or a field is renamed.
"""

from collections.abc import Iterable, Mapping

from wicexp.data.text.entries import EntryTokenizer
from wicexp.data.text.lemmas import LemmaTokenizer
from wicexp.data.text.ptb import PtbTokenizer
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Pair, Split, Use

_TOKENIZER_NAMES = {
    Tokenizer: "Tokenizer",
    LemmaTokenizer: "LemmaTokenizer",
    PtbTokenizer: "PtbTokenizer",
    EntryTokenizer: "EntryTokenizer",
}


def tokenizer_settings(tokenizer: Tokenizer) -> dict[str, bool]:
    """Return the keys under which a model's config.json and a corpus's corpus.json record a tokenizer."""
    return {
        "lowercase": tokenizer.lowercase,
        "ptb": isinstance(tokenizer, PtbTokenizer),
        "lemmatize": isinstance(tokenizer, LemmaTokenizer),
    }


def make_tokenizer(settings: Mapping[str, object]) -> Tokenizer:
    """Build the tokenizer that stored settings describe. The keys `ptb` and `lemmatize` may be absent."""
    lowercase = bool(settings["lowercase"])
    if settings.get("ptb"):
        return PtbTokenizer(lowercase=lowercase)
    if settings.get("lemmatize"):
        return LemmaTokenizer(lowercase=lowercase)
    return Tokenizer(lowercase=lowercase)


def spell_tokenizer(tokenizer: Tokenizer) -> str:
    """Return the string that represents a tokenizer in a digest. A user's own subclass is represented by its repr."""
    name = _TOKENIZER_NAMES.get(type(tokenizer))
    if name is None:
        return repr(tokenizer)
    return f"{name}(lowercase={tokenizer.lowercase!r})"


def spell_use(use: Use) -> str:
    """Return the string that represents a use in a digest."""
    return f"Use(words={use.words!r}, focus={use.focus!r})"


def spell_pair(pair: Pair) -> str:
    """Return the string that represents a pair in a digest."""
    first, second = pair.uses
    uses = f"({spell_use(first)}, {spell_use(second)})"
    return f"Pair(lemma={pair.lemma!r}, part_of_speech={pair.part_of_speech!r}, uses={uses})"


def spell_split(split: Split) -> str:
    """Return the string that represents a split in a digest. It has the pairs and the labels, but not the ids."""
    pairs = spell_list(map(spell_pair, split.pairs))
    return f"Split(pairs={pairs}, labels={split.labels!r})"


def spell_list(spelled_items: Iterable[str]) -> str:
    """Join serialised items in the format of a Python list."""
    return f"[{', '.join(spelled_items)}]"


def ascii_bytes(spelled: str) -> bytes:
    """Encode a serialised string with the escapes of the built-in `ascii`, which some stored digests depend on."""
    return spelled.encode("ascii", errors="backslashreplace")
