"""A word's WordNet senses, with their probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

from wicexp.data.paths import Paths
from wicexp.data.semcor import load_tagged
from wicexp.data.text.uses import Use
from wicexp.data.wordnet import load_wordnet
from wicexp.models.encoder import Encoder
from wicexp.tasks.vectors import use_vectors
from wicexp.tasks.wsd.inventory import Inventory


class Sense(NamedTuple):
    key: str
    definition: str
    probability: float
    lemma: str
    part_of_speech: str
    synonyms: tuple[str, ...]


class Disambiguator:
    """Its sense vectors are made when they are first needed, and kept in the cache."""

    def __init__(self, encoder: Encoder, state: str, paths: Paths) -> None:
        self._encoder, self._state, self._paths, self.wordnet = encoder, state, paths, load_wordnet(paths)
        self._inventory: Inventory | None = None

    def senses(self, uses: Sequence[Use], part_of_speech: str | None = None) -> list[list[Sense]]:
        """For each use, the likeliest first. None where WordNet lacks the word."""
        wordnet, state = self.wordnet, self._state
        candidates = [wordnet.senses_of_form(words[focus], part_of_speech) for words, focus in uses]
        unsure = [at for at, entries in enumerate(candidates) if len(entries) > 1]
        chances = {}
        if unsure:
            if not self._inventory:
                tagged = load_tagged(self._paths, wordnet)
                self._inventory = Inventory(self._encoder, state, wordnet, tagged, self._paths.cache_folder)
            vectors = use_vectors(self._encoder, [uses[at] for at in unsure], [state])[state]
            found = self._inventory.probabilities(vectors, [candidates[at] for at in unsure])
            chances = dict(zip(unsure, found, strict=True))
        answers = []
        for at, entries in enumerate(candidates):
            senses = []
            for entry, chance in zip(entries, chances.get(at, [1.0] * len(entries)), strict=True):
                synset, lemma = wordnet.synset(entry.synset), entry.lemma.replace("_", " ")
                synonyms = tuple(word for word in synset.words if word.lower() != lemma)
                senses.append(Sense(entry.key, synset.definition, float(chance), lemma, entry.part_of_speech, synonyms))
            answers.append(sorted(senses, key=lambda sense: -sense.probability))
        return answers
