"""Tell when a word comes into use or goes out of use."""

from typing import NamedTuple

import numpy as np

from wicexp.data.index.collection import Collection, FoundUses

_FEWEST_EXPECTED_DOCUMENTS = 10
"""An absence counts if, at the word's rate in the other periods, this many documents would have had it."""
_FEWEST_DOCUMENTS = 5


class Turnover(NamedTuple):
    """When a word comes and goes.

    Attributes:
        arrives: The first period with the word, if it is clearly absent before.
        vanishes: The first period after its last use, if it is clearly absent from then on.
        strength: The lesser of the numbers of documents that have the word, and that lack it against expectation.
    """

    arrives: str | None
    vanishes: str | None
    strength: float

    @property
    def note(self) -> str:
        """The same in words. It is empty for a word that is there throughout."""
        parts = []
        if self.arrives:
            parts.append(f"arrives in {self.arrives}")
        if self.vanishes:
            parts.append(f"vanishes in {self.vanishes}")
        return ", ".join(parts)


def turnover_of(found: FoundUses, collection: Collection) -> Turnover:
    """Count documents and not uses, since a single text can repeat a word many times."""
    catalogue = collection.catalogue
    document_count = len(np.unique(catalogue.unit_of[found.hits["document"]]))
    if not collection.periods.is_ordered or document_count < _FEWEST_DOCUMENTS:
        return Turnover(None, None, 0.0)
    periods_with_uses = np.flatnonzero(found.counts)
    first = periods_with_uses[0]
    after_last = periods_with_uses[-1] + 1
    documents_per_word = document_count / catalogue.period_words[first:after_last].sum()
    expected_before = documents_per_word * catalogue.period_words[:first].sum()
    expected_after = documents_per_word * catalogue.period_words[after_last:].sum()
    names = [collection.periods.describe(name) for name in collection.periods.names]
    return Turnover(
        arrives=names[first] if expected_before >= _FEWEST_EXPECTED_DOCUMENTS else None,
        vanishes=names[after_last] if expected_after >= _FEWEST_EXPECTED_DOCUMENTS else None,
        strength=float(min(document_count, max(expected_before, expected_after))),
    )
