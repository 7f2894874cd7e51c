"""Word in Context: does the focus word have the same sense in both sentences?"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from wicexp.config import SIMILARITIES
from wicexp.data.benchmarks import Benchmark
from wicexp.data.pairs import Pair
from wicexp.encoders.base import Encoder, Vectors
from wicexp.results import Record, accuracy_metrics
from wicexp.similarity.fitted import C_grid, Similarity, fit_threshold, fit_weights
from wicexp.tasks.base import Outcome


def focus_vectors(encoder: Encoder, pairs: Sequence[Pair], states: Sequence[str]) -> dict[str, Vectors]:
    """For each state, the focus word's vectors as (pairs, 2, width). A sentence that recurs is encoded once."""
    places: dict[tuple[str, ...], list[tuple[int, int, int]]] = defaultdict(list)
    for row, pair in enumerate(pairs):
        for side, use in enumerate(pair.uses):
            places[use.words].append((row, side, use.focus))
    sentences = list(places)
    vectors = {state: np.empty((len(pairs), 2, encoder.state_widths[state]), np.float32) for state in states}
    encoded = encoder.encode_words([encoder.pieces(words) for words in sentences], states)
    for index, own in tqdm(encoded, "Encoding", len(sentences), leave=False, unit="sentence", disable=None):
        for row, side, focus in places[sentences[index]]:
            for state in states:
                vectors[state][row, side] = own[state][focus]
    return vectors


class WicTask:
    """Every similarity is fitted on train and chosen on dev. Test is scored only once all of that is settled."""

    def __init__(self, benchmark: Benchmark, state: str, similarity: str, C: str | float | list[float]) -> None:
        self._benchmark, self._state = benchmark, state
        self._kinds = SIMILARITIES if similarity == "all" else (similarity,)
        self._C = [] if C == "auto" else list(dict.fromkeys(map(float, C if isinstance(C, list) else [C])))

    def digest(self) -> str:
        return hashlib.sha256(repr(self._benchmark).encode()).hexdigest()

    def run(self, encoder: Encoder) -> Outcome:
        states = list(encoder.state_widths) if self._state == "all" else [self._state]
        splits = self._benchmark.splits
        labels = {name: np.array(split.labels) for name, split in splits.items()}
        vectors = {name: focus_vectors(encoder, split.pairs, states) for name, split in splits.items()}

        def right(similarity: Similarity, split: str = "dev") -> int:
            return int((similarity.same(vectors[split][similarity.state]) == labels[split]).sum())

        fitted = []
        cells = [(state, kind) for state in states for kind in self._kinds]
        for state, kind in tqdm(cells, "Fitting", leave=False, unit="row", disable=None):
            train = vectors["train"][state], labels["train"]
            if kind != "weighted":
                fitted.append(fit_threshold(state, kind, *train))
            elif self._C:
                fitted += [fit_weights(state, C, *train) for C in self._C]
            else:
                fitted.append(max((fit_weights(state, C, *train) for C in C_grid(train[0])), key=right))
        winner = max(fitted, key=right)
        records = []
        for similarity in fitted:
            params = {"state": similarity.state, "similarity": similarity.kind, "C": similarity.C}
            scores = (accuracy_metrics(name, right(similarity, name), len(labels[name])) for name in splits)
            metrics = {name: value for score in scores for name, value in score.items()}
            records.append(Record(self._benchmark.name, params, metrics, chosen=similarity is winner))
        return Outcome(records, winner)
