"""The kind of task in which a lemma's candidate substitutes are ranked for each of its sentences."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wicexp.data.datasets import unpacked
from wicexp.data.text.find_target import windowed
from wicexp.data.text.uses import Use
from wicexp.models.encoder import Encoder, Vectors
from wicexp.results.metrics import GAP
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import Outcome
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.lexsub.files import Item, read_items
from wicexp.tasks.scores import FEWEST_GROUPS, Items, Scores

REACH = 12
"""The words on each side that are read again with each candidate."""
_COSINE = Similarity(kind="cosine")


def gap(ranked: Sequence[str], gold: Mapping[str, int]) -> float:
    """Kishida's generalised average precision, of candidates from the best down."""

    def summed(weights: Sequence[int]) -> float:
        means = np.cumsum(weights) / np.arange(1, len(weights) + 1)
        return float(means[np.array(weights) > 0].sum())

    return summed([gold.get(word, 0) for word in ranked]) / summed(sorted(gold.values(), reverse=True))


@dataclass
class SubstitutionTask(DataSetTask):
    name: str = "lexsub"
    test: bool = True

    metric = GAP

    def prepare(self) -> None:
        with unpacked(self.locate(self.name, ["*.gold"])) as location:
            self._splits, self._hidden_test, self.left_out = read_items(location, wants_test=self.test)

    def scored_uses(self) -> list[Use]:
        return [item.use for items in self._splits.values() for item in items] + self._hidden_test

    def digest(self) -> str:
        return hashlib.sha256(ascii(self._splits).encode()).hexdigest()

    def run(self, encoder: Encoder) -> Outcome:
        systems: dict[tuple[tuple[str, str], ...], dict[str, list[float]]] = {}
        for split, items in self._splits.items():
            for params, scores in self._scores(encoder, items):
                systems.setdefault(tuple(params.items()), {})[split] = list(map(_gap_of, items, scores))
        labelled = {
            split: Items(["; ".join(i.gold) for i in items], _resampling_groups(items), [i.id for i in items])
            for split, items in self._splits.items()
        }
        return self.outcome(labelled, [Scores(dict(params), splits) for params, splits in systems.items()])

    def _scores(
        self, encoder: Encoder, items: list[Item]
    ) -> Iterator[tuple[dict[str, str], list[NDArray[np.float64]]]]:
        context = self.context
        for params, scored in context.encoders(encoder):
            alone = self._alone(scored, items)
            states = dict.fromkeys(
                self._usable(scored, state) for state in context.ranked_states(scored, is_large=True)
            )
            for state in states:
                is_blind = self._is_blind(scored, state)
                words = [[_lemma(item)] + ([] if is_blind else item.candidates) for item in items]
                uses = [_with(item.use, word) for item, some in zip(items, words, strict=True) for word in some]
                vectors = np.split(
                    context.use_vectors(scored, uses, [state])[state], np.cumsum(list(map(len, words)))[:-1]
                )
                for similarity in context.plain_similarities():
                    scores = [
                        _standard(_against(similarity, out[0], out[1:]))
                        + _standard(_against(similarity, rows[0], out[1:]))
                        if is_blind
                        else _against(similarity, rows[0], rows[1:])
                        for rows, out in zip(vectors, alone, strict=True)
                    ]
                    yield params | {"state": state, "similarity": similarity.kind}, scores
            if not params:
                control = {"control": "no context", "state": scored.stacked_states[0]}
                yield control, [_against(_COSINE, rows[0], rows[1:]) for rows in alone]

    def _alone(self, encoder: Encoder, items: list[Item]) -> list[Vectors]:
        """For each item, the vectors of its lemma and its candidates without any context."""
        state = encoder.stacked_states[0]
        words = {item.lemma: [_lemma(item), *item.candidates] for item in items}
        uses = [Use((word,), 0) for some in words.values() for word in some]
        vectors = self.context.use_vectors(encoder, uses, [state])[state]
        by_lemma = dict(zip(words, np.split(vectors, np.cumsum(list(map(len, words.values())))), strict=False))
        return [by_lemma[item.lemma] for item in items]

    def _is_blind(self, encoder: Encoder, state: str) -> bool:
        """Whether the state ignores the word itself, so that all candidates would tie in it."""
        uses = [Use(("to", "be", word, "here"), 2) for word in ("the", "of")]
        first, second = self.context.use_vectors(encoder, uses, [state])[state]
        return bool(np.allclose(first, second, 1e-4, 1e-6))

    def _usable(self, encoder: Encoder, state: str) -> str:
        """A blind state is compared with the candidates' own vectors, so it must be as wide as those."""
        options = (state, encoder.default_state, encoder.stacked_states[0])
        return next(s for s in options if encoder.width(s) == encoder.layer_width or not self._is_blind(encoder, s))


def _resampling_groups(items: list[Item]) -> list[str]:
    """Each item's lemma, or its own id if there are too few lemmas to resample."""
    lemmas = [item.lemma for item in items]
    return lemmas if len(set(lemmas)) >= FEWEST_GROUPS else [item.id for item in items]


def _lemma(item: Item) -> str:
    return item.lemma.partition(".")[0]


def _with(use: Use, word: str) -> Use:
    words, focus = windowed(use, REACH)
    return Use((*words[:focus], word, *words[focus + 1 :]), focus)


def _against(similarity: Similarity, vector: Vectors, others: Vectors) -> NDArray[np.float64]:
    return similarity(np.stack([np.broadcast_to(vector, others.shape), others], 1))


def _standard(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return (scores - scores.mean()) / (scores.std() + 1e-6)


def _gap_of(item: Item, scores: NDArray[np.float64]) -> float:
    """Candidates that tie stay in the order of the alphabet."""
    return gap([item.candidates[at] for at in np.argsort(-scores.round(6), kind="stable")], item.gold)
