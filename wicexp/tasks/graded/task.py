"""The kind of task in which a system's scores of pairs are ranked against people's ratings."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from typing_extensions import override

from wicexp.components.checks import require_one_of
from wicexp.data.datasets import open_unpacked, require_file
from wicexp.data.text.stored_forms import ascii_bytes, spell_list, spell_pair
from wicexp.data.text.uses import Pair, Use
from wicexp.errors import CannotScore
from wicexp.models.cache import uses_digest
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import SPEARMAN
from wicexp.results.predictions import SplitPredictions
from wicexp.similarity.fitted import cosines
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.graded.files import LAYOUTS, read_rated_pairs
from wicexp.tasks.pairs.audit import pair_hash
from wicexp.tasks.pairs.baselines import word_overlap
from wicexp.tasks.scores import FEWEST_GROUPS, Items, Outcome, Scores, without_rounding_noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class GradedTask(DataSetTask):
    """Graded similarity, as in Usim, RAW-C and SCWS: Spearman's correlation of the scores with people's ratings.

    Nothing is fitted, and there is no dev split.

    Attributes:
        name: The task's name in tables and results. Without `path`, also the data's folder in data_dir.
        path: A file, a folder or an archive with the data.
        layout: "table" for a file of pairs with a column `rating`, or "usim" or "scws" for those data sets' formats.
        file: The name of the file, where the data is a folder or an archive.
    """

    name: str = "graded"
    layout: str = "table"
    file: str = ""

    metric = SPEARMAN

    def __post_init__(self) -> None:
        require_one_of("task.layout", self.layout, list(LAYOUTS))

    @override
    def prepare(self) -> None:
        expected_files = [self.file] if self.file else []
        with open_unpacked(self.locate(self.name, expected_files)) as location:
            path = require_file(location, self.file or "*.?sv", split="test")
            self.rated = read_rated_pairs(path, self.layout)
        ratings = self.rated.ratings
        if len(set(ratings)) < 2:
            raise CannotScore(f"The {len(ratings):,} ratings in {path} are all equal, so nothing can be ranked.")
        self._uses = [use for pair in self.rated.pairs for use in pair.uses]

    @override
    def scored_uses(self) -> list[Use]:
        return self._uses

    @override
    def digest(self) -> str:
        # Stored runs identify their data by the hash of exactly this text, so the text must not change.
        pairs = spell_list(spell_pair(pair) for pair in self.rated.pairs)
        rated = f"Rated(pairs={pairs}, ratings={self.rated.ratings!r}, ids={self.rated.ids!r})"
        return hashlib.sha256(ascii_bytes(f"({uses_digest(self._uses)!r}, {rated})")).hexdigest()

    @override
    def run(self, encoder: Encoder) -> Outcome:
        pairs, ratings, ids = self.rated
        items = Items(ratings, groups=_resampling_groups(pairs), ids=ids, pairs=pairs)
        return self.outcome({"test": items}, [*self._systems(encoder), *self._baselines(encoder)])

    def _systems(self, encoder: Encoder) -> Iterator[Scores]:
        """Score the pairs in each state and with each similarity."""
        context = self.context
        for params, scored_encoder in context.encoders(encoder):
            states = context.candidate_states(scored_encoder)
            vectors_by_state = context.vectors(scored_encoder, self._uses, states)
            for state, vectors in vectors_by_state.items():
                pair_vectors = vectors.reshape(len(self.rated.pairs), 2, -1)
                for similarity in context.unsupervised_similarities():
                    scores = without_rounding_noise(similarity(pair_vectors))
                    system_params = params | {"state": state, "similarity": similarity.kind}
                    yield Scores(system_params, {"test": scores})

    def _baselines(self, encoder: Encoder) -> Iterator[Scores]:
        """Score the pairs by the target words without their contexts, and by the words that the contexts share."""
        words_alone = [Use((use.words[use.focus],), focus=0) for use in self._uses]
        state = encoder.stacked_states[0]
        vectors = self.context.vectors(encoder, words_alone, [state])[state].astype(np.float64)
        scores = without_rounding_noise(cosines(vectors[::2], vectors[1::2]))
        yield Scores({"control": "no context", "state": state}, {"test": scores})
        yield Scores({"control": "word overlap"}, {"test": word_overlap(self.rated.pairs)})

    @staticmethod
    @override
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, "Figure"]:
        from wicexp.io.plotting import COLOURS, new_figure

        figure, (axes,) = new_figure(panels=1, height=3.6)
        ratings = np.array(answers.labels, float)
        axes.scatter(ratings, answers.scores(system), s=10, alpha=0.4, linewidths=0, color=COLOURS[0])
        axes.set(xlabel="people's rating", ylabel="score")
        return {"Each pair's score against its rating.": figure}


def _resampling_groups(pairs: list[Pair]) -> list[str]:
    """Return each pair's lemma or, if there are too few lemmas to resample, a hash of the pair itself."""
    lemmas = [pair.lemma.casefold() for pair in pairs]
    if len(set(lemmas)) >= FEWEST_GROUPS:
        return lemmas
    return [pair_hash(pair) for pair in pairs]
