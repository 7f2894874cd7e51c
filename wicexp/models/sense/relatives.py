"""Make sense-tagged examples from plain text, through monosemous relatives (Leacock, Chodorow and Miller 1998).

"Torso" has one sense, which is also a sense of "trunk". So a sentence about a torso, with "trunk" put in its place, is
an example of that sense of "trunk". This gives examples of the many senses that SemCor lacks.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest

from wicexp.data.semcor import TaggedWord
from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.find_target import crop_to_window, use_at
from wicexp.data.text.uses import Span, Use
from wicexp.data.wordnet import WordNet, WordNetSense
from wicexp.models.sense.held_out import is_held_out

_WORD = re.compile(r"\w+(?:[-']\w+)*")
_ARTICLE_AT_THE_END = re.compile(r"\b([Aa])n? $")
_MOST_WORDS_IN_A_RELATIVE = 2
_SHORTEST_RELATIVE = 4
"""Shorter words are often abbreviations, with senses that WordNet lacks."""
_FEWEST_WORDS = 8
_WORDS_ON_EACH_SIDE = 12
_MOST_EXAMPLES_OF_A_SENSE = 8
_MOST_EXAMPLES_OF_A_RELATIVE = 4
"""A relative gives this many examples for each of the senses that it can stand for."""


def examples_from_relatives(
    wordnet: WordNet, sentences: Iterable[str], is_excluded: Callable[[str], bool]
) -> list[TaggedWord]:
    """Return examples of ambiguous nouns: the first of every sense, then the second of every sense, and so on."""
    senses_by_relative = _senses_by_relative(wordnet)
    examples_by_sense: dict[WordNetSense, list[TaggedWord]] = defaultdict(list)
    examples_left = {
        relative: _MOST_EXAMPLES_OF_A_RELATIVE * len(senses) for relative, senses in senses_by_relative.items()
    }
    for sentence in sentences:
        for start, end in _phrase_spans(sentence):
            relative = sentence[start:end]
            if not examples_left.get(relative):
                continue
            # The sentence goes to the sense that has the fewest examples so far.
            sense = min(senses_by_relative[relative], key=lambda option: len(examples_by_sense[option]))
            if len(examples_by_sense[sense]) == _MOST_EXAMPLES_OF_A_SENSE:
                examples_left[relative] = 0
            elif not is_excluded(sentence):
                use = _use_in_place_of(sentence, (start, end), _spelling(wordnet, sense))
                examples_by_sense[sense].append(TaggedWord(use, (sense.key,), sense.lemma))
                examples_left[relative] -= 1
    rounds = zip_longest(*examples_by_sense.values())
    return [example for examples in rounds for example in examples if example]


def _senses_by_relative(wordnet: WordNet) -> dict[str, list[WordNetSense]]:
    """Map each monosemous synonym or hyponym to the senses of ambiguous nouns that it can stand for."""
    senses_by_relative = defaultdict(list)
    for lemma in wordnet.lemmas():
        senses = wordnet.senses(lemma, "noun")
        if len(senses) < 2 or not is_content_word(lemma) or is_held_out(lemma):
            continue
        for sense in senses:
            synset = wordnet.synset(sense.synset)
            words = list(synset.words)
            for hyponym in synset.hyponyms:
                words += wordnet.synset(hyponym).words
            for word in dict.fromkeys(words):
                if len(word) >= _SHORTEST_RELATIVE and len(wordnet.senses_of_form(word)) == 1:
                    senses_by_relative[word].append(sense)
    return senses_by_relative


def _phrase_spans(sentence: str) -> Iterator[Span]:
    """Yield the span of each word and of each short run of words. A very short sentence gives none."""
    word_spans = [match.span() for match in _WORD.finditer(sentence)]
    if len(word_spans) < _FEWEST_WORDS:
        return
    for first, (start, _) in enumerate(word_spans):
        for _, end in word_spans[first : first + _MOST_WORDS_IN_A_RELATIVE]:
            yield start, end


def _spelling(wordnet: WordNet, sense: WordNetSense) -> str:
    """Return the sense's lemma with any capitals that WordNet gives it, as in "Turkey" for the country."""
    return next(word for word in wordnet.synset(sense.synset).words if word.lower() == sense.lemma)


def _use_in_place_of(sentence: str, span: Span, word: str) -> Use:
    """Put a word in the place of a span, with "a" or "an" to match, and keep only the words around it."""
    start, end = span
    article = r"\1n " if word[0].lower() in "aeiou" else r"\1 "
    before = _ARTICLE_AT_THE_END.sub(article, sentence[:start])
    use = use_at(before + word + sentence[end:], (len(before), len(before) + len(word)))
    return crop_to_window(use, _WORDS_ON_EACH_SIDE)
