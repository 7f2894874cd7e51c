"""The kind of task in which each word's uses are clustered as `wicexp senses` clusters them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from wicexp.data.datasets import open_unpacked
from wicexp.data.text.uses import Use
from wicexp.errors import CannotScore
from wicexp.models.cache import uses_digest
from wicexp.models.encoder import Encoder
from wicexp.models.sense.encoder import SENSE
from wicexp.models.spans import spans_of
from wicexp.results.metrics import Labels, Metric
from wicexp.similarity.fitted import unit_vectors
from wicexp.similarity.senses import find_senses
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.scores import Items, Outcome, Scores
from wicexp.tasks.wsi.files import read_labelled_uses

Clusters = NDArray[np.int64]
_MAIN_MEASURES = ("paired_f", "v_measure")


class _Agreement(NamedTuple):
    """How well one word's clusters match its senses."""

    paired_f: float
    v_measure: float
    adjusted_rand: float


def geometric_mean(scores: NDArray[np.float64], labels: Labels) -> float:
    """Return the geometric mean of the paired F-score and the V-measure, each averaged over the uses.

    A word has an item for each of the two measures, whose label is the measure's name and the number of uses.
    """
    measures, use_counts = np.asarray(labels).T
    product = 1.0
    for measure in _MAIN_MEASURES:
        is_measure = measures == measure
        product *= np.average(scores[is_measure], weights=use_counts[is_measure].astype(float))
    return float(np.sqrt(product))


GEOMETRIC_MEAN = Metric("geometric_mean", geometric_mean, in_percent=True)


@dataclass
class InductionTask(DataSetTask):
    """Word sense induction, as in SemEval-2010 task 14. Nothing is fitted, and there is no dev split.

    Attributes:
        name: The task's name in tables and results. Without `path`, also the data's folder in data_dir.
        path: A table with the columns word, sense and sentence, or a folder or an archive in SemEval-2010's layout.
        language: The code of the sentences' language, by which the default model picks its network.
    """

    name: str = "wsi"
    language: str = "en"

    metric = GEOMETRIC_MEAN

    @override
    def prepare(self) -> None:
        locations = self.locate(self.name, files=["all.key"])
        with open_unpacked(locations) as location:
            self._labelled, self.left_out = read_labelled_uses(location, self.language)
        if not self._labelled:
            raise CannotScore(f"{locations[0]} has no use with a sense.")
        self._uses = self._encoder_inputs(is_sense_tuned=True)
        self._senses = [[labelled.sense for labelled in labelled_uses] for labelled_uses in self._labelled.values()]

    @override
    def scored_uses(self) -> list[Use]:
        return self._uses

    @override
    def digest(self) -> str:
        return hashlib.sha256(ascii((uses_digest(self._uses), self._senses)).encode()).hexdigest()

    @override
    def run(self, encoder: Encoder) -> Outcome:
        labels = []
        ids = []
        words = []
        for word, senses in zip(self._labelled, self._senses, strict=True):
            labels += [[measure, str(len(senses))] for measure in _MAIN_MEASURES]
            ids += [f"{word.name} {measure}" for measure in _MAIN_MEASURES]
            words += [word.name] * len(_MAIN_MEASURES)
        systems = [*self._systems(encoder), *self._baselines()]
        return self.outcome({"test": Items(labels, groups=words, ids=ids)}, systems)

    def _systems(self, encoder: Encoder) -> Iterator[Scores]:
        """Cluster each word in each state. Every use goes to its nearest cluster, as the benchmarks demand."""
        for params, scored_encoder in self.context.encoders(encoder):
            for state in self.context.candidate_states(scored_encoder, cheap_only=True):
                is_sense_tuned = state == SENSE
                uses = self._encoder_inputs(is_sense_tuned=is_sense_tuned)
                vectors = unit_vectors(self.context.vectors(scored_encoder, uses, [state])[state])
                clusters_by_word = []
                for start, end in spans_of(self._senses):
                    clusters = find_senses(vectors[start:end], is_sense_tuned=is_sense_tuned)
                    clusters_by_word.append(clusters.assign(vectors[start:end]).nearest)
                yield self._scores(params | {"state": state}, clusters_by_word)

    def _encoder_inputs(self, *, is_sense_tuned: bool) -> list[Use]:
        uses = []
        for word, labelled_uses in self._labelled.items():
            for labelled in labelled_uses:
                uses.append(labelled.use.encoder_input(word.lemma, self.language, is_sense_tuned=is_sense_tuned))
        return uses

    def _baselines(self) -> Iterator[Scores]:
        yield self._scores({"control": "one cluster"}, [np.zeros(len(senses), np.int64) for senses in self._senses])
        clusters_by_word = []
        for labelled_uses in self._labelled.values():
            forms = [labelled.use.word.casefold() for labelled in labelled_uses]
            _, clusters = np.unique(forms, return_inverse=True)
            clusters_by_word.append(clusters)
        yield self._scores({"control": "word forms"}, clusters_by_word)

    def _scores(self, params: dict[str, str], clusters_by_word: list[Clusters]) -> Scores:
        agreements = [_agreement(*pair) for pair in zip(self._senses, clusters_by_word, strict=True)]
        paired_f, v_measure, adjusted_rand = np.array(agreements).T
        use_counts = [len(senses) for senses in self._senses]
        metrics = {
            "test/paired_f": float(np.average(paired_f, weights=use_counts)),
            "test/v_measure": float(np.average(v_measure, weights=use_counts)),
            "test/adjusted_rand": float(adjusted_rand.mean()),
            "test/clusters": float(np.mean([len(set(clusters.tolist())) for clusters in clusters_by_word])),
        }
        return Scores(params, {"test": np.column_stack([paired_f, v_measure]).ravel()}, metrics=metrics)

    @override
    def unused_keys(self) -> Iterator[str]:
        yield "similarity"
        yield from super().unused_keys()


def _agreement(senses: list[str], clusters: Clusters) -> _Agreement:
    from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix, v_measure_score

    (_, only_clustered), (only_same_sense, both) = pair_confusion_matrix(senses, clusters)
    paired_f = 2 * both / max(1, 2 * both + only_clustered + only_same_sense)
    return _Agreement(paired_f, v_measure_score(senses, clusters), adjusted_rand_score(senses, clusters))
