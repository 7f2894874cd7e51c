"""The words of a line that have a meaning of their own, with WordNet's compounds kept whole."""

from itertools import pairwise

from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.find_target import windowed
from wicexp.data.text.tokenizer import Token, Tokenizer
from wicexp.data.text.uses import Span, Use, Words
from wicexp.data.wordnet import WordNet

_CASED = Tokenizer(lowercase=False)
_MOST_TOKENS_IN_A_COMPOUND = 5
_WORDS_READ_WHOLE = 200
_PARTICLES = ("up", "down", "out", "off")
"""Where a word and one of these are a verb in WordNet, SemCor tags them as that verb nearly nine times in ten."""


def content_uses(line: str, wordnet: WordNet) -> list[tuple[Span, Use]]:
    """Each content word or compound, such as "ice cream" or "e-mail", with its characters in the line."""
    tokens = _CASED.tokenize(line)
    joined: list[Token] = []
    targets: list[int] = []
    first = 0
    while first < len(tokens):
        compound_length = _compound_length(tokens[first : first + _MOST_TOKENS_IN_A_COMPOUND], wordnet)
        parts = tokens[first : first + max(1, compound_length)]
        if compound_length or is_content_word(parts[0].text) or _is_abbreviation(parts[0].text, wordnet):
            targets.append(len(joined))
        joined.append(Token(_spelling(parts), parts[0].start, parts[-1].end))
        first += len(parts)
    words = Words.of(line, joined)
    uses = [Use(words, index) for index in targets]
    return [(words.spans[use.focus], use if len(words) <= _WORDS_READ_WHOLE else windowed(use)) for use in uses]


def _compound_length(tokens: list[Token], wordnet: WordNet) -> int:
    """The number of tokens in the longest entry of WordNet that these begin with, or 0 if there is none."""
    for length in range(len(tokens), 1, -1):
        parts = tokens[:length]
        spelling = _spelling(parts)
        is_hyphenated = "-" in spelling.strip("-") and " " not in spelling
        # WordNet also lists phrases such as "sit in" and "on time", which those words often are not.
        is_phrase = is_content_word(parts[0].text) and is_content_word(parts[-1].text)
        if (is_hyphenated or is_phrase) and wordnet.senses_of_form(spelling):
            return length
        has_particle = length == 2 and is_content_word(parts[0].text) and parts[1].text.lower() in _PARTICLES
        if has_particle and wordnet.senses_of_form(spelling, "verb"):
            return length
    return 0


def _is_abbreviation(word: str, wordnet: WordNet) -> bool:
    """Such as "U.S." or "p.m."."""
    return word[0].isalpha() and "." in word and bool(wordnet.senses_of_form(word))


def _spelling(tokens: list[Token]) -> str:
    """With a space wherever the line has one."""
    spelling = tokens[0].text
    for previous, token in pairwise(tokens):
        spelling += token.text if previous.end == token.start else f" {token.text}"
    return spelling
