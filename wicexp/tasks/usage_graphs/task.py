"""The kind of task in which words are ranked by how far their meaning moved between two periods."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.data.datasets import unpacked
from wicexp.data.text.uses import Use
from wicexp.errors import CannotScore
from wicexp.models.cache import uses_digest
from wicexp.models.encoder import Encoder, Vectors
from wicexp.results.metrics import SPEARMAN
from wicexp.results.predictions import SplitPredictions
from wicexp.similarity.clustering import cluster_labels, divergence, unit
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import Outcome
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.pairs.baselines import context_words
from wicexp.tasks.scores import Items, Scores, measured, without_noise
from wicexp.tasks.usage_graphs.files import Graph, read_graphs

log = logging.getLogger(__name__)

Matrix = NDArray[np.float64]
"""The similarity of each use of a word to each other."""


@dataclass
class UsageGraphTask(DataSetTask):
    """The mean pairwise distance comes first, and so stands. It has led in the published comparisons."""

    name: str = "dwug"

    metric = SPEARMAN

    def prepare(self) -> None:
        with unpacked(found := self.locate(self.name, ["uses.?sv"])) as location:
            self._graphs, self.left_out = read_graphs(location)
        if lacking := [graph.word for graph in self._graphs if not graph.changes]:
            named = ", ".join(lacking[:5])
            log.warning(f"{len(lacking):,} words lack a gold or uses in both periods, and are not ranked: {named}.")
        self._gold = [value for graph in self._graphs for value in graph.changes.values()]
        if len(set(self._gold)) < 2:
            raise CannotScore(
                f"The {len(self._gold):,} gold changes in {found[0]} are all equal, so nothing can be ranked."
            )
        self._uses = [use for graph in self._graphs for use in graph.uses]

    def scored_uses(self) -> list[Use]:
        return self._uses

    def digest(self) -> str:
        return hashlib.sha256(ascii((uses_digest(self._uses), self._graphs)).encode()).hexdigest()

    def run(self, encoder: Encoder) -> Outcome:
        graphs, systems = self._graphs, list(self._systems(encoder))
        words = [graph.word for graph in graphs for _ in graph.changes]
        ids = [g.word + f" {old}_{new}" * (len(g.changes) > 1) for g in graphs for old, new in g.changes]
        scores = [Scores(params, {"test": without_noise(np.array(changes))}) for params, changes, _ in systems]
        outcome = self.outcome({"test": Items(self._gold, words, ids)}, scores)
        judgements = [value for graph in graphs for value in graph.judged.values()]
        groups = [graph.word for graph in graphs for _ in graph.judged]
        for record, (_, _, of_pairs) in zip(outcome.records, systems, strict=True):
            if of_pairs and len(set(judgements)) > 1:
                record.metrics |= measured("test/pair_spearman", SPEARMAN, np.round(of_pairs, 7), judgements, groups)
                record.metrics["test/pairs"] = len(judgements)
        return outcome

    def _systems(self, encoder: Encoder) -> Iterator[tuple[dict[str, str], list[float], list[float]]]:
        """Each system's params, its figure for each word and, if it has any, its score for each judged pair."""
        context, graphs = self.context, self._graphs
        for params, scored in context.encoders(encoder):
            for state, rows in context.use_vectors(
                scored, self._uses, context.ranked_states(scored, is_large=True)
            ).items():
                vectors = np.split(rows, np.cumsum([len(graph.uses) for graph in graphs])[:-1])
                for similarity in context.plain_similarities():
                    named = params | {"state": state, "similarity": similarity.kind}
                    yield (
                        named | {"measure": "pairwise"},
                        *self._pairwise(_matrix(similarity, some) for some in vectors),
                    )
                    means = [[some[old].mean(0), some[new].mean(0)] for some, old, new in self._periods(vectors)]
                    yield named | {"measure": "prototypes"}, (1 - similarity(np.array(means))).tolist(), []
                labels = [_clusters(graph, some) for graph, some in zip(graphs, vectors, strict=True)]
                shifts = [divergence(some[old], some[new]) for some, old, new in self._periods(labels)]
                yield params | {"state": state, "measure": "clusters"}, shifts, []
        yield {"control": "word overlap"}, *self._pairwise(map(_overlaps, graphs))
        forms = [np.array([words[focus].casefold() for words, focus in graph.uses]) for graph in graphs]
        yield (
            {"control": "word forms"},
            [divergence(some[old], some[new]) for some, old, new in self._periods(forms)],
            [],
        )

    def _pairwise(self, matrices: Iterator[Matrix]) -> tuple[list[float], list[float]]:
        changes, of_pairs = [], []
        for graph, matrix in zip(self._graphs, matrices, strict=True):
            periods = np.array(graph.periods)
            changes += [1 - matrix[periods == old][:, periods == new].mean() for old, new in graph.changes]
            of_pairs += [matrix[pair] for pair in graph.judged]
        return changes, of_pairs

    def _periods(self, values: list[Any]) -> Iterator[tuple[Any, NDArray[np.bool_], NDArray[np.bool_]]]:
        for graph, some in zip(self._graphs, values, strict=True):
            periods = np.array(graph.periods)
            yield from ((some, periods == old, periods == new) for old, new in graph.changes)

    @staticmethod
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, Any]:
        from wicexp.io.plotting import COLOURS, new_figure

        figure, (axes,) = new_figure(1, 5)
        points = list(zip(answers.labels or (), answers.log_odds[system], strict=True))
        axes.scatter(*zip(*points, strict=True), s=14, color=COLOURS[0])
        axes.set(xlabel="change, by people's judgements", ylabel="change, by the system")
        figure.draw_without_rendering()
        taken: list[Any] = []
        for word, point in zip(answers.ids[:60], points, strict=False):
            label = axes.annotate(word[:30], point, (3, 2), textcoords="offset points", fontsize=7)
            if (box := label.get_window_extent()).count_overlaps(taken):
                label.remove()
            else:
                taken.append(box)
        return {"Each word's measured change against the gold. A name that would cover another is left out.": figure}


def _clusters(graph: Graph, vectors: Vectors) -> NDArray[np.int64]:
    """Each use's cluster. k-means depends on the order of its points, so they are sorted by their text first."""
    order = sorted(range(len(graph.uses)), key=lambda index: (graph.uses[index], graph.periods[index]))
    labels = np.empty(len(order), np.int64)
    labels[order] = cluster_labels(vectors[order])
    return labels


def _matrix(similarity: Similarity, vectors: Vectors) -> Matrix:
    if similarity.kind == "cosine":
        return (units := unit(vectors.astype(np.float64))) @ units.T
    return np.array([similarity(np.stack([np.broadcast_to(row, vectors.shape), vectors], 1)) for row in vectors])


def _overlaps(graph: Graph) -> Matrix:
    contexts = list(map(context_words, graph.uses))
    columns = {word: at for at, word in enumerate(set().union(*contexts))}
    has = np.zeros((len(contexts), len(columns)))
    for row, words in enumerate(contexts):
        has[row, [columns[word] for word in words]] = 1
    shared = has @ has.T
    return shared / np.maximum(1, has.sum(1)[:, None] + has.sum(1) - shared)
