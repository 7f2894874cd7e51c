"""Find the content words of a line, keeping the compounds that WordNet lists whole."""

from itertools import pairwise

from wicexp.data.main_verbs import is_main_verb
from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.find_target import crop_to_window
from wicexp.data.text.tokenizer import Token, Tokenizer
from wicexp.data.text.uses import Span, Use, Words
from wicexp.data.wordnet import WordNet

_CASED = Tokenizer(lowercase=False)
_MOST_TOKENS_IN_A_COMPOUND = 5
_MOST_WORDS_ENCODED_WHOLE = 200
"""A line up to this long is encoded once for all its words. In a longer line, each word gets a separate window."""
_PARTICLES = ("up", "down", "out", "off")
"""Where WordNet lists a word plus such a particle as a verb, SemCor tags the two as that verb nearly 9 times in 10."""
_FEWEST_TAGS_OF_A_FIXED_PHRASE = 5
"""An adverbial phrase with this many tags in SemCor, such as "of course", is one word there 4 times in 5."""
_TAGGED_FUNCTION_WORDS = ("not", "also", "then", "very", "too", "here")
"""SemCor gives these adverbs a sense nearly every time."""


def content_uses(line: str, wordnet: WordNet) -> list[tuple[Span, Use]]:
    """List each content word or compound of a line, such as "ice cream" or "e-mail", as its span and its use."""
    tokens = _CASED.tokenize(line)
    lowercase_words = [token.text.lower() for token in tokens]
    joined_tokens: list[Token] = []
    target_indices = []
    first = 0
    while first < len(tokens):
        length = _compound_length(tokens[first : first + _MOST_TOKENS_IN_A_COMPOUND], wordnet)
        members = tokens[first : first + length]
        word = _as_written(members)
        if length > 1 or _is_always_tagged(word, wordnet) or is_main_verb(lowercase_words, first, wordnet):
            target_indices.append(len(joined_tokens))
        joined_tokens.append(Token(word, members[0].start, members[-1].end))
        first += length

    words = Words.of(line, joined_tokens)
    uses = []
    for index in target_indices:
        use = Use(words, index)
        if len(words) > _MOST_WORDS_ENCODED_WHOLE:
            use = crop_to_window(use)
        uses.append((words.spans[index], use))
    return uses


def _is_always_tagged(word: str, wordnet: WordNet) -> bool:
    """Say whether a single word is one to tag, wherever it stands."""
    return is_content_word(word) or word.lower() in _TAGGED_FUNCTION_WORDS or _is_abbreviation(word, wordnet)


def _compound_length(tokens: list[Token], wordnet: WordNet) -> int:
    """Return the length in tokens of the longest WordNet compound at the start of `tokens`, or 1 if there is none."""
    starts_with_content = is_content_word(tokens[0].text)
    for length in range(len(tokens), 1, -1):
        spelling = _as_written(tokens[:length])
        senses = wordnet.senses_of_form(spelling)
        if not senses:
            continue
        # WordNet also lists "sit in" and "on time", but in running text such words are often not a phrase.
        last_word = tokens[length - 1].text
        is_hyphenated = "-" in spelling.strip("-") and " " not in spelling
        has_content_at_both_ends = starts_with_content and is_content_word(last_word)
        tags_as_adverb = sum(sense.tag_count for sense in senses if sense.part_of_speech == "adv")
        is_fixed_phrase = tags_as_adverb >= _FEWEST_TAGS_OF_A_FIXED_PHRASE
        has_particle = length == 2 and starts_with_content and last_word.lower() in _PARTICLES
        is_phrasal_verb = has_particle and any(sense.part_of_speech == "verb" for sense in senses)
        if is_hyphenated or has_content_at_both_ends or is_fixed_phrase or is_phrasal_verb:
            return length
    return 1


def _is_abbreviation(word: str, wordnet: WordNet) -> bool:
    """Tell whether a word is one of WordNet's abbreviations, such as "U.S." or "p.m."."""
    return word[0].isalpha() and "." in word and bool(wordnet.senses_of_form(word))


def _as_written(tokens: list[Token]) -> str:
    """Join tokens, with a space wherever the line has one."""
    spelling = tokens[0].text
    for previous, token in pairwise(tokens):
        if previous.end != token.start:
            spelling += " "
        spelling += token.text
    return spelling
