"""The senses that were found among a word's uses, and each sense's share of each period."""

import textwrap
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.analysis.notebook import html_table
from wicexp.data.index.occurrence import Cell, Occurrence
from wicexp.data.index.periods import Periods
from wicexp.data.wordnet import WordNetSense
from wicexp.results.stats import wilson_interval

_LONGEST_DEFINITION_IN_A_LABEL = 70
_COLLOCATES_IN_A_LABEL = 3
_CHARACTERS_EACH_SIDE = 70


class Attestation(NamedTuple):
    """The earliest clear use of a sense that was found, and how many earlier uses of the word were not read."""

    use: Occurrence
    year: int
    unread_before: int


@dataclass(frozen=True)
class InducedSense:
    """One cluster of a word's uses.

    Attributes:
        number: The cluster's number, from 1 for the largest.
        uses: Its uses in the sample, the most typical first.
        part_of_speech: "noun", "verb", "adj" or "adv", or an empty string if it is not known.
        wordnet_sense: The nearest sense in WordNet, or None if none fits or the model has no tagger.
        collocates: The words that stand near these uses more often than near the word's other uses.
        points: The (uses, 2) coordinates on the first two principal components of the word's uses.
        first: The earliest clear use, if the periods are years.
    """

    number: int
    uses: list[Occurrence] = field(repr=False)
    part_of_speech: str
    wordnet_sense: WordNetSense | None
    collocates: list[str]
    points: NDArray[np.float64] = field(repr=False)
    first: Attestation | None = None

    @property
    def definition(self) -> str:
        """WordNet's definition, or an empty string."""
        return self.wordnet_sense.gloss if self.wordnet_sense else ""

    @property
    def label(self) -> str:
        """The start of the definition and the first collocates, for a legend or a table."""
        definition = textwrap.shorten(self.definition, _LONGEST_DEFINITION_IN_A_LABEL, placeholder=" ...")
        collocates = ", ".join(self.collocates[:_COLLOCATES_IN_A_LABEL])
        description = " ".join(filter(None, [definition, collocates and f"({collocates})"]))
        return ": ".join(filter(None, [self.part_of_speech, description])) or f"sense {self.number}"


class Share(NamedTuple):
    """A sense's share of the assigned uses in a period's sample, with a 95% interval. Without any uses, it is None."""

    n: int
    share: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Clustering:
    """The senses of a word in a sample of its uses.

    Attributes:
        word: The word.
        senses: The senses, the commonest first.
        unassigned: The uses that fit no sense clearly.
        periods: The periods or categories. Without any, each corpus is one.
        total: The number of uses in the corpora, sampled or not.
    """

    word: str
    senses: list[InducedSense]
    unassigned: list[Occurrence]
    periods: Periods
    total: int

    def __repr__(self) -> str:
        sizes = [len(uses) for uses in self.clusters]
        return f"Clustering({self.word!r}, sizes={sizes}, unassigned={len(self.unassigned)})"

    @property
    def clusters(self) -> list[list[Occurrence]]:
        """The uses of each sense."""
        return [sense.uses for sense in self.senses]

    def rows(self) -> list[dict[str, Cell]]:
        """List the sampled uses as dictionaries, for `pandas.DataFrame`.

        Returns:
            For each use, its `cluster`, which is None for an unassigned use, its sentence, its source and its metadata.
        """
        rows: list[dict[str, Cell]] = []
        for sense in self.senses:
            rows += [{"cluster": sense.number, **use.row()} for use in sense.uses]
        return rows + [{"cluster": None, **use.row()} for use in self.unassigned]

    def shares(self, period: str) -> list[float]:
        """Give each sense's share of one period, category or corpus.

        Args:
            period: Its name.

        Returns:
            A share of the assigned uses for each sense.
        """
        return [share.share or 0.0 for share in self.shares_with_intervals(str(period))]

    def share_rows(self) -> list[dict[str, Cell]]:
        """List each sense's share of each period as dictionaries, for `pandas.DataFrame`.

        Returns:
            The rows of shares.csv.
        """
        rows: list[dict[str, Cell]] = []
        for period in self.periods.names:
            for sense, share in zip(self.senses, self.shares_with_intervals(period), strict=True):
                row: dict[str, Cell] = {"word": self.word, "period": period, "cluster": sense.number}
                row |= {"label": sense.label, "n": share.n}
                row |= {"share": share.share, "share_low": share.low, "share_high": share.high}
                rows.append(row)
        return rows

    def shares_with_intervals(self, period: str) -> list[Share]:
        """Give each sense's share of a period with Wilson's interval, widened where a document's uses are alike.

        Args:
            period: The period's name.

        Returns:
            A `Share` for each sense.
        """
        counts_by_sense = [
            Counter((use.file, use.document) for use in sense.uses if use.period == period) for sense in self.senses
        ]
        document_sizes = sum(counts_by_sense, Counter[tuple[str, str]]())
        size = document_sizes.total()
        if not size:
            return [Share(0, None, None, None) for _ in self.senses]
        shares = []
        for counts in counts_by_sense:
            share = counts.total() / size
            residuals = [counts[document] - share * document_sizes[document] for document in document_sizes]
            binomial_variance = size * share * (1 - share)
            design_effect = max(1.0, float(np.sum(np.square(residuals))) / binomial_variance) if 0 < share < 1 else 1.0
            low, high = wilson_interval(share, max(1, round(size / design_effect)))
            shares.append(Share(counts.total(), share, min(low, share), max(high, share)))
        return shares

    def _repr_html_(self) -> str:
        rows = []
        for sense in self.senses:
            typical = sense.uses[0]
            before, word, after = typical.shortened(_CHARACTERS_EACH_SIDE)
            rows.append([sense.number, len(sense.uses), sense.label, f"{before}[{word}]{after}", typical.citation])
        return html_table(["cluster", "uses", "label", "typical use", "source"], rows)
