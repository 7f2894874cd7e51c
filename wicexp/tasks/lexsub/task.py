"""The kind of task in which a lemma's candidate substitutes are ranked for each of its sentences."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from wicexp.data.datasets import open_unpacked
from wicexp.data.text.find_target import crop_to_window
from wicexp.data.text.stored_forms import ascii_bytes, spell_list, spell_use
from wicexp.data.text.uses import Use
from wicexp.models.encoder import Encoder, Vectors
from wicexp.results.metrics import GAP
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.lexsub.files import SubstitutionItem, read_items
from wicexp.tasks.scores import FEWEST_GROUPS, Items, Outcome, Scores

CONTEXT_WORDS = 12
"""The number of words on each side of the target word that are encoded with each candidate."""
_COSINE = Similarity(kind="cosine")
_TIE_DECIMALS = 6
"""Scores that are equal to this many decimals tie."""
_EPSILON = 1e-6
"""Added to a standard deviation, to avoid dividing by zero."""

CandidateScores = list[NDArray[np.float64]]
"""The scores of each item's candidates."""


def gap(ranked: Sequence[str], gold: Mapping[str, int]) -> float:
    """Compute Kishida's generalised average precision (GAP) of candidates that are ranked from the best down."""
    achieved = _summed_precision([gold.get(word, 0) for word in ranked])
    best_possible = _summed_precision(sorted(gold.values(), reverse=True))
    return achieved / best_possible


def _summed_precision(votes: Sequence[int]) -> float:
    """Sum, over the ranks that hold a gold substitute, the mean number of votes down to that rank."""
    running_means = np.cumsum(votes) / np.arange(1, len(votes) + 1)
    return float(running_means[np.array(votes) > 0].sum())


@dataclass
class SubstitutionTask(DataSetTask):
    """Lexical substitution, as in SemEval-2007: rank a lemma's candidate substitutes for each of its sentences.

    Each candidate replaces the target word, and the candidate's vector is compared with the lemma's vector in the
    same position. The metric is GAP.

    Attributes:
        name: The task's name in tables and results. Without `path`, also the data's folder in data_dir.
        path: A file, a folder or an archive with the data.
        test: Whether to score the test split as well as dev.
    """

    name: str = "lexsub"
    test: bool = True

    metric = GAP

    @override
    def prepare(self) -> None:
        with open_unpacked(self.locate(self.name, files=["*.gold"])) as location:
            self._splits, self._hidden_test, self.left_out = read_items(location, wants_test=self.test)

    @override
    def scored_uses(self) -> list[Use]:
        return [item.use for items in self._splits.values() for item in items] + self._hidden_test

    @override
    def digest(self) -> str:
        # Stored runs identify their data by the hash of exactly this text, so the text must not change.
        splits = [f"{split!r}: {spell_list(map(_spell_item, items))}" for split, items in self._splits.items()]
        return hashlib.sha256(ascii_bytes("{" + ", ".join(splits) + "}")).hexdigest()

    @override
    def run(self, encoder: Encoder) -> Outcome:
        items_by_split = {}
        # A system's key is its params as a tuple, since a dictionary cannot be a key.
        gaps_by_system: dict[tuple[tuple[str, str], ...], dict[str, list[float]]] = defaultdict(dict)
        for split, items in self._splits.items():
            labels = ["; ".join(item.gold) for item in items]
            items_by_split[split] = Items(labels, groups=_resampling_groups(items), ids=[item.id for item in items])
            for params, candidate_scores in self._systems(encoder, items):
                gaps = [_item_gap(item, scores) for item, scores in zip(items, candidate_scores, strict=True)]
                gaps_by_system[tuple(params.items())][split] = gaps
        systems = [Scores(dict(params), gaps_by_split) for params, gaps_by_split in gaps_by_system.items()]
        return self.outcome(items_by_split, systems)

    def _systems(
        self, encoder: Encoder, items: list[SubstitutionItem]
    ) -> Iterator[tuple[dict[str, str], CandidateScores]]:
        """Yield the params and the scores of each state and similarity, and of the baseline without context."""
        for params, scored_encoder in self.context.encoders(encoder):
            out_of_context = self._out_of_context_vectors(scored_encoder, items)
            candidate_states = self.context.candidate_states(scored_encoder, cheap_only=True)
            usable_states = [self._usable_state(scored_encoder, state) for state in candidate_states]
            distinct_states = list(dict.fromkeys(usable_states))
            for state in distinct_states:
                for similarity, scores in self._score_state(scored_encoder, state, items, out_of_context):
                    yield params | {"state": state, "similarity": similarity.kind}, scores
            if scored_encoder is encoder:
                scores = [_compare(_COSINE, vectors[0], vectors[1:]) for vectors in out_of_context]
                yield {"control": "no context", "state": encoder.stacked_states[0]}, scores

    def _score_state(
        self, encoder: Encoder, state: str, items: list[SubstitutionItem], out_of_context: list[Vectors]
    ) -> Iterator[tuple[Similarity, CandidateScores]]:
        """Score the candidates with each similarity. In every array of vectors, row 0 is the lemma."""
        ignores_target = self._ignores_target(encoder, state)
        uses_by_item = []
        for item in items:
            words = [_bare_lemma(item)] if ignores_target else [_bare_lemma(item), *item.candidates]
            uses_by_item.append([_with_target(item.use, word) for word in words])
        in_context = self._encode_groups(encoder, state, uses_by_item)

        for similarity in self.context.unsupervised_similarities():
            scores = []
            for contextual, static in zip(in_context, out_of_context, strict=True):
                if ignores_target:
                    # In context, all candidates would get the same vector. Use their out-of-context vectors instead.
                    lemma_similarity = _standardise(_compare(similarity, static[0], static[1:]))
                    context_similarity = _standardise(_compare(similarity, contextual[0], static[1:]))
                    scores.append(lemma_similarity + context_similarity)
                else:
                    scores.append(_compare(similarity, contextual[0], contextual[1:]))
            yield similarity, scores

    def _out_of_context_vectors(self, encoder: Encoder, items: list[SubstitutionItem]) -> list[Vectors]:
        """Return, for each item, the vectors of the lemma and of the candidates, each encoded without context."""
        uses_by_lemma = {}
        for item in items:
            words = [_bare_lemma(item), *item.candidates]
            uses_by_lemma[item.lemma] = [Use((word,), focus=0) for word in words]
        vectors = self._encode_groups(encoder, encoder.stacked_states[0], list(uses_by_lemma.values()))
        vectors_by_lemma = dict(zip(uses_by_lemma, vectors, strict=True))
        return [vectors_by_lemma[item.lemma] for item in items]

    def _encode_groups(self, encoder: Encoder, state: str, groups: list[list[Use]]) -> list[Vectors]:
        """Encode all the groups of uses together, and return a (uses, width) array for each."""
        uses = [use for group in groups for use in group]
        vectors = self.context.vectors(encoder, uses, [state])[state]
        group_ends = np.cumsum([len(group) for group in groups])
        return np.split(vectors, group_ends[:-1])

    def _ignores_target(self, encoder: Encoder, state: str) -> bool:
        """Whether the state, like a biLM's predictor, gives the same vector whatever the target word is."""
        uses = [Use(("to", "be", word, "here"), focus=2) for word in ("the", "of")]
        first, second = self.context.vectors(encoder, uses, [state])[state]
        return bool(np.allclose(first, second, rtol=1e-4, atol=1e-6))

    def _usable_state(self, encoder: Encoder, state: str) -> str:
        """Return `state` if it is usable, or else the default state if that is usable, or else the lowest layer.

        A state that ignores the target word is compared with out-of-context vectors, so it must match their width.
        """
        for option in (state, encoder.default_state):
            has_layer_width = encoder.width(option) == encoder.layer_width
            if has_layer_width or not self._ignores_target(encoder, option):
                return option
        return encoder.stacked_states[0]


def _spell_item(item: SubstitutionItem) -> str:
    return (
        f"Item(id={item.id!r}, lemma={item.lemma!r}, use={spell_use(item.use)}, "
        f"gold={item.gold!r}, candidates={item.candidates!r})"
    )


def _resampling_groups(items: list[SubstitutionItem]) -> list[str]:
    """Return each item's lemma, or each item's id if there are too few lemmas to resample."""
    lemmas = [item.lemma for item in items]
    return lemmas if len(set(lemmas)) >= FEWEST_GROUPS else [item.id for item in items]


def _bare_lemma(item: SubstitutionItem) -> str:
    return item.lemma.partition(".")[0]


def _with_target(use: Use, word: str) -> Use:
    """Return a window of the use's sentence, with `word` in the target's place."""
    words, index = crop_to_window(use, CONTEXT_WORDS)
    return Use((*words[:index], word, *words[index + 1 :]), index)


def _compare(similarity: Similarity, vector: Vectors, others: Vectors) -> NDArray[np.float64]:
    """Score one (width,) vector against each row of `others`."""
    repeated = np.broadcast_to(vector, others.shape)
    return similarity(np.stack([repeated, others], axis=1))


def _standardise(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return (scores - scores.mean()) / (scores.std() + _EPSILON)


def _item_gap(item: SubstitutionItem, scores: NDArray[np.float64]) -> float:
    """Rank the item's candidates by their scores, with ties in alphabetical order, and compute the GAP."""
    best_first = np.argsort(-scores.round(_TIE_DECIMALS), kind="stable")
    return gap([item.candidates[index] for index in best_first], item.gold)
