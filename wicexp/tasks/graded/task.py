"""The kind of task in which a system's scores of pairs are ranked against people's ratings."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from wicexp.components.checks import require_one_of
from wicexp.data.datasets import require_file, unpacked
from wicexp.data.text.uses import Pair, Use
from wicexp.errors import CannotScore
from wicexp.models.cache import uses_digest
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import SPEARMAN
from wicexp.results.predictions import SplitPredictions
from wicexp.similarity.fitted import cosines
from wicexp.tasks.base import Outcome
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.graded.files import LAYOUTS, read_rated
from wicexp.tasks.pairs.audit import pair_hash
from wicexp.tasks.pairs.baselines import word_overlap
from wicexp.tasks.scores import FEWEST_GROUPS, Items, Scores, without_noise


@dataclass
class GradedTask(DataSetTask):
    name: str = "graded"
    layout: str = "table"
    file: str = ""
    """Its name, where the data is a folder."""

    metric = SPEARMAN

    def __post_init__(self) -> None:
        require_one_of("task.layout", self.layout, list(LAYOUTS))

    def prepare(self) -> None:
        with unpacked(self.locate(self.name, [self.file] if self.file else [])) as location:
            self.rated = read_rated(path := require_file(location, self.file or "*.?sv", "test"), self.layout)
        if len(set(self.rated.ratings)) < 2:
            raise CannotScore(
                f"The {len(self.rated.ratings):,} ratings in {path} are all equal, so nothing can be ranked."
            )
        self._uses = [use for pair in self.rated.pairs for use in pair.uses]

    def scored_uses(self) -> list[Use]:
        return self._uses

    def digest(self) -> str:
        return hashlib.sha256(ascii((uses_digest(self._uses), self.rated)).encode()).hexdigest()

    def run(self, encoder: Encoder) -> Outcome:
        pairs, ratings, ids = self.rated
        items = Items(ratings, _resampling_groups(pairs), ids)
        outcome = self.outcome({"test": items}, list(self._systems(encoder)))
        outcome.predictions["test"].pairs = pairs
        return outcome

    def _systems(self, encoder: Encoder) -> Iterator[Scores]:
        context, pairs = self.context, self.rated.pairs
        for params, scored in context.encoders(encoder):
            for state, rows in context.use_vectors(scored, self._uses, context.ranked_states(scored)).items():
                for similarity in context.plain_similarities():
                    scores = without_noise(similarity(rows.reshape(len(pairs), 2, -1)))
                    yield Scores(params | {"state": state, "similarity": similarity.kind}, {"test": scores})
        alone, state = [Use((words[focus],), 0) for words, focus in self._uses], encoder.stacked_states[0]
        rows = context.use_vectors(encoder, alone, [state])[state].astype(np.float64)
        yield Scores({"control": "no context", "state": state}, {"test": without_noise(cosines(rows[::2], rows[1::2]))})
        yield Scores({"control": "word overlap"}, {"test": word_overlap(pairs)})

    @staticmethod
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, Any]:
        from wicexp.io.plotting import COLOURS, new_figure

        figure, (axes,) = new_figure(1, 3.6)
        axes.scatter(answers.labels, answers.scores(system), s=10, alpha=0.4, linewidths=0, color=COLOURS[0])
        axes.set(xlabel="people's rating", ylabel="score")
        return {"Each pair's score against its rating.": figure}


def _resampling_groups(pairs: list[Pair]) -> list[str]:
    """Each pair's lemma. Too few lemmas would give too few different samples, so distinct pairs are then drawn."""
    lemmas = [pair.lemma.casefold() for pair in pairs]
    if len(set(lemmas)) >= FEWEST_GROUPS:
        return lemmas
    return [pair_hash(pair) for pair in pairs]
