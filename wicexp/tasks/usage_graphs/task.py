"""The kind of task in which words are ranked by how far their meaning moved between two periods."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from wicexp.data.datasets import open_unpacked
from wicexp.data.text.stored_forms import ascii_bytes, spell_list, spell_use
from wicexp.data.text.uses import Use
from wicexp.errors import CannotScore
from wicexp.models.cache import uses_digest
from wicexp.models.encoder import Encoder, Vectors
from wicexp.results.metrics import SPEARMAN
from wicexp.results.predictions import SplitPredictions
from wicexp.similarity.clustering import cluster_labels, jensen_shannon_distance
from wicexp.similarity.fitted import Similarity, unit_vectors
from wicexp.similarity.neighbours import neighbour_distance
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.pairs.baselines import context_words
from wicexp.tasks.scores import Items, Outcome, Scores, measure_with_interval, without_rounding_noise
from wicexp.tasks.usage_graphs.files import UsageGraph, read_graphs

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox

log = logging.getLogger(__name__)

_MAX_LABELLED_WORDS = 60
"""The number of points in the plot that may be labelled with their word."""
_TIE_DECIMALS = 7
"""Pair scores that are equal to this many decimals tie."""

SimilarityMatrix = NDArray[np.float64]
"""The (uses, uses) similarities of one word's uses."""
Value = TypeVar("Value", bound=np.generic)


class _ChangeScores(NamedTuple):
    """A system's change score for each word. A system that compares uses also scores each judged pair."""

    params: dict[str, str]
    changes: list[float]
    pair_scores: Sequence[float] = ()


@dataclass
class UsageGraphTask(DataSetTask):
    """Graded semantic change on word-usage graphs, such as DWUG: rank words by how far their meaning moved.

    Change is measured by the mean pairwise distance, by the distance between prototypes, by nearest neighbours, and by
    the divergence of clusters. There is no dev split, so the mean pairwise distance is reported. It does best in the
    literature.

    Attributes:
        name: The task's name in tables and results. Without `path`, also the data's folder in data_dir.
        path: A file, a folder or an archive with the data.
        language: The code of the sentences' language, by which the default model picks its network.
    """

    name: str = "dwug"
    language: str = "en"

    metric = SPEARMAN

    @override
    def prepare(self) -> None:
        locations = self.locate(self.name, files=["uses.?sv"])
        with open_unpacked(locations) as folder:
            self._graphs, self.left_out = read_graphs(folder)
        unranked = [graph.word for graph in self._graphs if not graph.changes]
        if unranked:
            listed = ", ".join(unranked[:5])
            log.warning(f"{len(unranked):,} words lack a gold or uses in both periods, and are not ranked: {listed}.")
        self._gold = [change for graph in self._graphs for change in graph.changes.values()]
        if len(set(self._gold)) < 2:
            raise CannotScore(
                f"The {len(self._gold):,} gold changes in {locations[0]} are all equal, so nothing can be ranked."
            )
        self._uses = [use for graph in self._graphs for use in graph.uses]

    @override
    def scored_uses(self) -> list[Use]:
        return self._uses

    @override
    def digest(self) -> str:
        # Stored runs identify their data by the hash of exactly this text, so the text must not change.
        graphs = spell_list(_spell_graph(graph) for graph in self._graphs)
        return hashlib.sha256(ascii_bytes(f"({uses_digest(self._uses)!r}, {graphs})")).hexdigest()

    @override
    def run(self, encoder: Encoder) -> Outcome:
        systems = []
        for system in [*self._systems(encoder), *self._baselines()]:
            changes = without_rounding_noise(np.array(system.changes))
            pair_metrics = self._pair_metrics(system.pair_scores)
            systems.append(Scores(system.params, {"test": changes}, metrics=pair_metrics))
        return self.outcome({"test": self._items()}, systems)

    def _items(self) -> Items:
        """Return an item for each word and each pair of periods."""
        words = []
        ids = []
        for graph in self._graphs:
            for old, new in graph.changes:
                words.append(graph.word)
                ids.append(f"{graph.word} {old}_{new}" if len(graph.changes) > 1 else graph.word)
        return Items(self._gold, groups=words, ids=ids)

    def _pair_metrics(self, pair_scores: Sequence[float]) -> dict[str, float]:
        """Correlate a system's scores of the judged pairs with people's judgements."""
        judgements = [rating for graph in self._graphs for rating in graph.judgements.values()]
        if not pair_scores or len(set(judgements)) < 2:
            return {}
        words = [graph.word for graph in self._graphs for _ in graph.judgements]
        rounded_scores = np.round(pair_scores, _TIE_DECIMALS)
        metrics = measure_with_interval("test/pair_spearman", SPEARMAN, rounded_scores, labels=judgements, groups=words)
        return metrics | {"test/pairs": len(judgements)}

    def _systems(self, encoder: Encoder) -> Iterator[_ChangeScores]:
        """Yield each measure of change in each state, for the encoder and for its baseline encoders."""
        word_ends = np.cumsum([len(graph.uses) for graph in self._graphs])
        for params, scored_encoder in self.context.encoders(encoder):
            states = self.context.candidate_states(scored_encoder, cheap_only=True)
            vectors_by_state = self.context.vectors(scored_encoder, self._uses, states)
            for state, vectors in vectors_by_state.items():
                vectors_by_word = np.split(vectors, word_ends[:-1])
                yield from self._measures(params | {"state": state}, vectors_by_word)

    def _measures(self, params: dict[str, str], vectors_by_word: list[Vectors]) -> Iterator[_ChangeScores]:
        """Measure change in the four ways, from the (uses, width) vectors of each word in one state."""
        for similarity in self.context.unsupervised_similarities():
            similarity_params = params | {"similarity": similarity.kind}
            matrices = (_similarity_matrix(similarity, vectors) for vectors in vectors_by_word)
            yield self._mean_pairwise_distances(similarity_params | {"measure": "pairwise"}, matrices)

            prototypes = [[old.mean(axis=0), new.mean(axis=0)] for old, new in self._by_period(vectors_by_word)]
            prototype_distances = 1 - similarity(np.array(prototypes))
            yield _ChangeScores(similarity_params | {"measure": "prototypes"}, prototype_distances.tolist())

        distances = []
        for old, new in self._by_period(vectors_by_word):
            both = unit_vectors(np.concatenate([old, new]))
            rows = np.arange(len(both))
            distances.append(neighbour_distance(both, is_later=rows >= len(old), documents=rows))
        yield _ChangeScores(params | {"measure": "neighbours"}, distances)

        labels = [_cluster_uses(graph, vectors) for graph, vectors in zip(self._graphs, vectors_by_word, strict=True)]
        divergences = [jensen_shannon_distance(old, new) for old, new in self._by_period(labels)]
        yield _ChangeScores(params | {"measure": "clusters"}, divergences)

    def _baselines(self) -> Iterator[_ChangeScores]:
        """Measure change by the words around the target, and by the target's inflected forms."""
        overlaps = (_overlap_matrix(graph) for graph in self._graphs)
        yield self._mean_pairwise_distances({"control": "word overlap"}, overlaps)

        forms_by_word = []
        for graph in self._graphs:
            forms = [use.words[use.focus].casefold() for use in graph.uses]
            forms_by_word.append(np.array(forms))
        divergences = [jensen_shannon_distance(old, new) for old, new in self._by_period(forms_by_word)]
        yield _ChangeScores({"control": "word forms"}, divergences)

    def _mean_pairwise_distances(self, params: dict[str, str], matrices: Iterator[SimilarityMatrix]) -> _ChangeScores:
        """Measure each word's change as 1 minus the mean similarity between its old uses and its new uses."""
        changes = []
        pair_scores = []
        for graph, matrix in zip(self._graphs, matrices, strict=True):
            periods = np.array(graph.periods)
            for old, new in graph.changes:
                across_periods = matrix[periods == old][:, periods == new]
                changes.append(1 - across_periods.mean())
            pair_scores += [matrix[pair] for pair in graph.judgements]
        return _ChangeScores(params, changes, pair_scores)

    def _by_period(self, values_by_word: list[NDArray[Value]]) -> Iterator[tuple[NDArray[Value], NDArray[Value]]]:
        """Yield the rows of the old period and of the new period for each item. Each array has a row per use."""
        for graph, values in zip(self._graphs, values_by_word, strict=True):
            periods = np.array(graph.periods)
            for old, new in graph.changes:
                yield values[periods == old], values[periods == new]

    @staticmethod
    @override
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, "Figure"]:
        from wicexp.io.plotting import COLOURS, new_figure

        gold = np.array(answers.labels, float)
        predicted = answers.scores(system)
        figure, (axes,) = new_figure(panels=1, height=5)
        axes.scatter(gold, predicted, s=14, color=COLOURS[0])
        axes.set(xlabel="change, by people's judgements", ylabel="change, by the system")
        figure.draw_without_rendering()  # The labels' boxes are known only after the layout.
        label_boxes: list[Bbox] = []
        for word, x, y in zip(answers.ids[:_MAX_LABELLED_WORDS], gold, predicted, strict=False):
            label = axes.annotate(word[:30], (x, y), xytext=(3, 2), textcoords="offset points", fontsize=7)
            box = label.get_window_extent()
            if box.count_overlaps(label_boxes):
                label.remove()
            else:
                label_boxes.append(box)
        return {"Each word's measured change against the gold. A name that would cover another is left out.": figure}


def _spell_graph(graph: UsageGraph) -> str:
    uses = spell_list(spell_use(use) for use in graph.uses)
    return (
        f"Graph(word={graph.word!r}, uses={uses}, periods={graph.periods!r}, "
        f"judged={graph.judgements!r}, changes={graph.changes!r})"
    )


def _cluster_uses(graph: UsageGraph, vectors: Vectors) -> NDArray[np.int64]:
    """Return each use's cluster. The uses are sorted by their text first, since k-means depends on their order."""
    order = sorted(range(len(graph.uses)), key=lambda index: (graph.uses[index], graph.periods[index]))
    labels = np.empty(len(order), np.int64)
    labels[order] = cluster_labels(vectors[order])
    return labels


def _similarity_matrix(similarity: Similarity, vectors: Vectors) -> SimilarityMatrix:
    if similarity.kind == "cosine":  # One matrix product is far quicker than a call for each row.
        normalised = unit_vectors(vectors.astype(np.float64))
        return normalised @ normalised.T
    rows = []
    for vector in vectors:
        repeated = np.broadcast_to(vector, vectors.shape)
        rows.append(similarity(np.stack([repeated, vectors], axis=1)))
    return np.array(rows)


def _overlap_matrix(graph: UsageGraph) -> SimilarityMatrix:
    """Return the Jaccard similarity of the context words of every pair of uses."""
    contexts = [context_words(use) for use in graph.uses]
    vocabulary = set().union(*contexts)
    column_by_word = {word: column for column, word in enumerate(vocabulary)}
    has_word = np.zeros((len(contexts), len(column_by_word)))
    for row, words in enumerate(contexts):
        columns = [column_by_word[word] for word in words]
        has_word[row, columns] = 1
    intersections = has_word @ has_word.T
    sizes = has_word.sum(axis=1)
    unions = sizes[:, None] + sizes - intersections
    return intersections / np.maximum(1, unions)
