"""Predict whether a word means the same in two uses."""

import logging
import math
from collections import Counter
from typing import Any, NamedTuple, Self

import numpy as np

from wicexp.data.text.uses import Use
from wicexp.models.encoder import Encoder
from wicexp.results.stats import logistic
from wicexp.similarity.fitted import Similarity, concatenate_states

log = logging.getLogger(__name__)

_MOST_WORDS_LISTED = 8


class _VerdictTuple(NamedTuple):
    same: bool | None
    probability: float | None
    unknown: tuple[str, ...] = ()
    id: str | None = None


class Verdict(_VerdictTuple):
    """A model's prediction for one pair. It unpacks into `same, probability, unknown, id`, and also has `score`.

    Attributes:
        same: Whether the target word has the same sense in both sentences. It is None for a bad row that was skipped,
            and for a model without a fitted similarity.
        probability: The probability that the sense is the same, or None if the similarity is not calibrated.
        unknown: The target word's forms that are not in the model's vocabulary.
        id: The row's id, for a pair from a file or a table.
        score: The raw similarity of the two uses.
    """

    score: float | None = None

    def __new__(
        cls,
        same: bool | None,  # noqa: FBT001 (A tuple's fields are positional.)
        probability: float | None,
        unknown: tuple[str, ...] = (),
        id: str | None = None,
        score: float | None = None,
    ) -> Self:
        """Make the tuple of four, and keep the score beside it."""
        verdict = super().__new__(cls, same, probability, unknown, id)
        verdict.score = score
        return verdict

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"Verdict({fields})"

    def _asdict(self) -> dict[str, Any]:
        return {**super()._asdict(), "score": self.score}

    def _replace(self, /, **changes: Any) -> Self:  # noqa: ANN401
        return type(self)(**(self._asdict() | changes))


def predict_pairs(encoder: Encoder, similarity: Similarity, pairs: list[tuple[Use, Use]]) -> list[Verdict]:
    """Encode the pairs, and compare each one's similarity with the threshold."""
    uses = [use for pair in pairs for use in pair]
    vectors = concatenate_states(encoder.encode_uses(uses, similarity.states), similarity.states)
    scores = similarity(vectors.reshape(len(pairs), 2, vectors.shape[1]))
    verdicts = []
    for (first, second), score in zip(pairs, scores, strict=True):
        # A use has the same sense as itself, although no training pair shows the similarity such a case.
        margin = math.inf if first == second else score - similarity.threshold
        same = bool(margin > 0) if similarity.is_fitted else None
        probability = None
        if similarity.platt_slope is not None:
            probability = float(logistic(np.array(similarity.platt_slope * margin)))
        unknown = _unknown_forms(encoder, first, second)
        verdicts.append(Verdict(same, probability, unknown, score=float(score)))
    return verdicts


def _unknown_forms(encoder: Encoder, first: Use, second: Use) -> tuple[str, ...]:
    forms = [first.words[first.focus]]
    second_form = second.words[second.focus]
    if second_form.casefold() != forms[0].casefold():
        forms.append(second_form)
    return tuple(form for form in forms if not encoder.knows(form))


def warn_of_unknown(unknown: Counter[str]) -> None:
    """Log one warning that lists the commonest target words outside the model's vocabulary, if there are any."""
    if not unknown:
        return
    listed = ", ".join(repr(word[:40]) for word, _ in unknown.most_common(_MOST_WORDS_LISTED))
    if len(unknown) > _MOST_WORDS_LISTED:
        listed += f" and {len(unknown) - _MOST_WORDS_LISTED:,} more"
    log.warning(f"The model does not know the target word {listed}. Answers for such words are less sure.")
