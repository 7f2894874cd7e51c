"""Whether a word means the same in two uses."""

import logging
from collections import Counter
from typing import Any, NamedTuple, Self

import numpy as np

from wicexp.data.text.uses import Use
from wicexp.models.encoder import Encoder
from wicexp.results.stats import logistic
from wicexp.similarity.fitted import Similarity, joined

log = logging.getLogger(__name__)

_WORDS_NAMED = 8


class _Fields(NamedTuple):
    same: bool | None
    """None for a bad row that was skipped, and without a fitted similarity."""
    probability: float | None
    """That the sense is the same. None if the similarity was saved without calibration."""
    unknown: tuple[str, ...] = ()
    """The focus word's forms that are not in the model's vocabulary."""
    id: str | None = None


class Verdict(_Fields):
    score: float | None = None
    """The raw similarity. It lies beside the tuple, which programs unpack into four."""

    def with_score(self, score: float | None) -> Self:
        self.score = score
        return self

    def _replace(self, /, **changes: Any) -> Self:
        return super()._replace(**changes).with_score(self.score)


def verdicts(encoder: Encoder, similarity: Similarity, pairs: list[tuple[Use, Use]]) -> list[Verdict]:
    states = similarity.states
    vectors = joined(encoder.encode_uses([use for uses in pairs for use in uses], states), states)
    found = []
    for uses, score in zip(pairs, similarity(vectors.reshape(len(pairs), 2, vectors.shape[1])), strict=True):
        forms = {use.words[use.focus].casefold(): use.words[use.focus] for use in reversed(uses)}
        unknown = tuple(form for form in reversed(forms.values()) if not encoder.knows(form))
        # No labelled pair shows what a use and itself are.
        margin = np.float64(np.inf) if uses[0] == uses[1] else score - similarity.threshold
        probability = similarity.sharpness and float(logistic(np.array(similarity.sharpness * margin)))
        same = bool(margin > 0) if similarity.is_fitted else None
        found.append(Verdict(same, probability, unknown).with_score(float(score)))
    return found


def warn_of_unknown(unknown: Counter[str]) -> None:
    if unknown:
        named = ", ".join(repr(word[:40]) for word, _ in unknown.most_common(_WORDS_NAMED))
        more = f" and {len(unknown) - _WORDS_NAMED:,} more" if len(unknown) > _WORDS_NAMED else ""
        log.warning(f"The model does not know the focus word {named}{more}. Answers for such words are less sure.")
