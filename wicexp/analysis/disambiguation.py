"""A word's WordNet senses, with their probabilities."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from wicexp.data.paths import Paths
from wicexp.data.semcor import load_tagged
from wicexp.data.text.uses import Use
from wicexp.data.wordnet import WordNetSense, open_wordnet
from wicexp.models.encoder import Encoder
from wicexp.models.tagger.tagger import Prediction, Tagger, fit_tagger
from wicexp.models.use_vectors import use_vectors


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
        similarity: The cosine between the word and the sense. Unlike `probability`, it ignores how common the sense is.
    """

    key: str
    definition: str
    probability: float
    lemma: str
    part_of_speech: str
    synonyms: tuple[str, ...]
    name: str
    similarity: float


class Senses(list[Sense]):
    """A word's senses in WordNet, the likeliest first. Their probabilities and `no_sense_probability` sum to 1.

    Attributes:
        word_class: What the word is in its sentence: "noun", "verb", "adj", "adv" or "name". It is None if unknown.
    """

    word_class: str | None = None

    @property
    def no_sense_probability(self) -> float:
        """The probability that the word has a sense here that WordNet lacks."""
        return max(0.0, 1 - sum(sense.probability for sense in self))

    @property
    def best(self) -> Sense | None:
        """The likeliest sense, or None if it is more likely than not that no sense fits."""
        return self[0] if self.no_sense_probability <= 0.5 else None


class Disambiguator:
    """Ranks WordNet senses, with the model's own tagger or with one that is fitted on SemCor when first needed."""

    def __init__(self, encoder: Encoder, state: str, paths: Paths) -> None:
        self.wordnet = open_wordnet(paths)
        self._encoder = encoder
        self._state = state
        self._paths = paths

    def senses(
        self, uses: Sequence[Use], part_of_speech: str | None = None, *, entry: str | None = None
    ) -> list[Senses]:
        """Return each use's senses, or those of the word `entry`. The list is empty for a word that WordNet lacks."""
        candidates = [self.wordnet.senses_of_form(entry or use.words[use.focus], part_of_speech) for use in uses]
        known_rows = [row for row, entries in enumerate(candidates) if entries]
        ranked_senses = [Senses() for _ in uses]
        if not known_rows:
            return ranked_senses
        vectors = use_vectors(self._encoder, [uses[row] for row in known_rows], [self._state])[self._state]
        predictions = self._tagger.predict(vectors, [candidates[row] for row in known_rows], part_of_speech)
        for row, prediction in zip(known_rows, predictions, strict=True):
            ranked_senses[row] = self._rank(candidates[row], prediction)
        return ranked_senses

    @cached_property
    def _tagger(self) -> Tagger:
        from wicexp.models.sense.encoder import stored_tagger  # This imports PyTorch.

        cache = self._paths.cache_folder
        fitted = stored_tagger(self._encoder, self._state)
        if fitted is None:
            fitted = fit_tagger(self._encoder, self._state, self.wordnet, load_tagged(self._paths, self.wordnet), cache)
        return Tagger(fitted, self._encoder, self._state, self.wordnet, cache)

    def _rank(self, entries: list[WordNetSense], prediction: Prediction) -> Senses:
        rows = zip(entries, prediction.probabilities.tolist(), prediction.similarities.tolist(), strict=True)
        senses = Senses(self._describe(*row) for row in rows)
        senses.sort(key=lambda sense: -sense.probability)
        senses.word_class = prediction.word_class
        return senses

    def _describe(self, entry: WordNetSense, probability: float, similarity: float) -> Sense:
        synset = self.wordnet.synset(entry.synset)
        lemma = entry.lemma.replace("_", " ")
        return Sense(
            key=entry.key,
            definition=synset.definition,
            probability=probability,
            lemma=lemma,
            part_of_speech=entry.part_of_speech,
            synonyms=tuple(word for word in synset.words if word.lower() != lemma),
            name=entry.name,
            similarity=similarity,
        )
