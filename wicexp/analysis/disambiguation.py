"""A word's WordNet senses, with their probabilities."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from wicexp.data.paths import Paths
from wicexp.data.semcor import load_tagged
from wicexp.data.text.uses import Use
from wicexp.data.wordnet import WordNetSense, open_wordnet
from wicexp.models.encoder import Encoder
from wicexp.tasks.vectors import use_vectors
from wicexp.tasks.wsd.inventory import Inventory


class Sense(NamedTuple):
    """One WordNet sense of a target word.

    Attributes:
        key: WordNet's sense key, such as bank%1:17:01::.
        definition: WordNet's gloss.
        probability: The probability that the word has this sense here.
        lemma: The word as WordNet lists it.
        part_of_speech: "noun", "verb", "adj" or "adv".
        synonyms: The other words of the synset.
        name: The synset's name in NLTK's form, such as bank.n.01.
    """

    key: str
    definition: str
    probability: float
    lemma: str
    part_of_speech: str
    synonyms: tuple[str, ...]
    name: str


class Disambiguator:
    """Ranks WordNet senses by their sense vectors, which are made when first needed and kept in the cache."""

    def __init__(self, encoder: Encoder, state: str, paths: Paths) -> None:
        self.wordnet = open_wordnet(paths)
        self._encoder = encoder
        self._state = state
        self._paths = paths

    def senses(self, uses: Sequence[Use], part_of_speech: str | None = None) -> list[list[Sense]]:
        """Return each use's senses, the likeliest first. The list is empty for a word that WordNet lacks."""
        candidates = [self.wordnet.senses_of_form(use.words[use.focus], part_of_speech) for use in uses]
        probabilities = self._probabilities(uses, candidates)
        ranked_senses = []
        for entries, entry_probabilities in zip(candidates, probabilities, strict=True):
            senses = [
                self._describe(entry, probability)
                for entry, probability in zip(entries, entry_probabilities, strict=True)
            ]
            ranked_senses.append(sorted(senses, key=lambda sense: -sense.probability))
        return ranked_senses

    def _probabilities(self, uses: Sequence[Use], candidates: list[list[WordNetSense]]) -> list[list[float]]:
        """Return the probability of each candidate. Only the uses that have several are encoded."""
        probabilities = [[1.0] * len(entries) for entries in candidates]
        ambiguous = [index for index, entries in enumerate(candidates) if len(entries) > 1]
        if ambiguous:
            inventory = self._inventory
            vectors = use_vectors(self._encoder, [uses[index] for index in ambiguous], [self._state])[self._state]
            predicted = inventory.probabilities(vectors, [candidates[index] for index in ambiguous])
            for index, distribution in zip(ambiguous, predicted, strict=True):
                probabilities[index] = [float(probability) for probability in distribution]
        return probabilities

    @cached_property
    def _inventory(self) -> Inventory:
        tagged_text = load_tagged(self._paths, self.wordnet)
        return Inventory(self._encoder, self._state, self.wordnet, tagged_text, self._paths.cache_folder)

    def _describe(self, entry: WordNetSense, probability: float) -> Sense:
        synset = self.wordnet.synset(entry.synset)
        lemma = entry.lemma.replace("_", " ")
        synonyms = tuple(word for word in synset.words if word.lower() != lemma)
        return Sense(entry.key, synset.definition, probability, lemma, entry.part_of_speech, synonyms, entry.name)
