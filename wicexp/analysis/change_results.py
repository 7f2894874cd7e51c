"""The results of a study of change: one for each word, and their ranking."""

from dataclasses import dataclass, field

from wicexp.analysis.clustering import Clustering
from wicexp.analysis.notebook import html_table
from wicexp.data.index.occurrence import Cell
from wicexp.data.index.periods import Periods

OLD_AND_NEW = ("old", "new")
"""The names of the periods where two corpora are compared."""


@dataclass(frozen=True)
class WordChange:
    """How far one word's use differs between periods. The figures are None for a word that could not be measured.

    Attributes:
        word: The word.
        uses: The number of its uses in each period.
        per_million: Its frequency in each period.
        change: How far the uses on one side of the turning point lie from their nearest on the other, beyond chance.
        change_low: The low end of the 95% interval of `change`.
        change_high: The high end of that interval.
        control: The change that three in four control words of like frequency stay below.
        p_value: The p-value from shuffling documents, corrected for the number of words by Holm's method.
        uncorrected_p: The p-value before that correction. Both are None if there are too few documents.
        changed: Whether `p_value` is below 0.05 and the word moves clearly more than the control words.
        turning_point: The first period after the clearest split. Categories have none.
        senses: The senses in the sample of all periods together.
        note: When the word arrives or vanishes, which category stands out, and why any figure is missing.
    """

    word: str
    uses: dict[str, int] = field(repr=False)
    per_million: dict[str, float] = field(repr=False)
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    control: float | None = None
    p_value: float | None = None
    uncorrected_p: float | None = None
    changed: bool = False
    turning_point: str | None = None
    senses: Clustering | None = field(default=None, repr=False)
    note: str = ""

    @property
    def is_tested(self) -> bool:
        """Whether there were enough documents and control words for the word to be flagged."""
        return self.p_value is not None and self.control is not None

    def row(self) -> dict[str, Cell]:
        """Give the word's figures as a dictionary.

        Returns:
            The word's row of change.csv.
        """
        row: dict[str, Cell] = {
            "word": self.word,
            "change": self.change,
            "p_value": self.p_value,
            "uncorrected_p": self.uncorrected_p,
        }
        if tuple(self.uses) == OLD_AND_NEW:
            row |= {f"{corpus}_uses": count for corpus, count in self.uses.items()}
            row |= {f"{corpus}_per_million": frequency for corpus, frequency in self.per_million.items()}
            row["note"] = self.note
            row |= {f"{corpus}_shares": self._shares_text(corpus) for corpus in OLD_AND_NEW}
        return row | {
            "change_low": self.change_low,
            "change_high": self.change_high,
            "changed": self.changed,
            "turning_point": self.turning_point,
            "control": self.control,
            "note": self.note,
        }

    def _shares_text(self, corpus: str) -> str:
        shares = self.senses.shares(corpus) if self.senses else []
        return " ".join(f"{share:.2f}" for share in shares)


class Changes(list[WordChange]):
    """The words of a study from the largest change down, followed by those that could not be measured.

    Attributes:
        periods: The periods or categories.
        summary: Sentences that say what was read, what counts as a document, and how many words were compared.
    """

    periods: Periods
    summary: str

    def rows(self) -> list[dict[str, Cell]]:
        """List the words as dictionaries, for `pandas.DataFrame`.

        Returns:
            The rows of change.csv.
        """
        return [change.row() for change in self]

    def share_rows(self) -> list[dict[str, Cell]]:
        """List each sense's share of each period, for `pandas.DataFrame`.

        Returns:
            The rows of shares.csv.
        """
        return [row for change in self if change.senses for row in change.senses.share_rows()]

    def use_rows(self) -> list[dict[str, Cell]]:
        """List the sampled uses with their sources, for `pandas.DataFrame`.

        Returns:
            The rows of uses.csv. `target` is the word that was studied, and `word` is the form in the sentence.
        """
        rows: list[dict[str, Cell]] = []
        for change in self:
            if change.senses:
                rows += [row | {"target": change.word} for row in change.senses.rows()]
        return rows

    def sense_rows(self) -> list[dict[str, Cell]]:
        """List the senses with their definitions, collocates and first attestations, for `pandas.DataFrame`.

        Returns:
            The rows of senses.csv.
        """
        rows: list[dict[str, Cell]] = []
        for change in self:
            for sense in change.senses.senses if change.senses else []:
                row: dict[str, Cell] = {
                    "word": change.word,
                    "cluster": sense.number,
                    "n": len(sense.uses),
                    "part_of_speech": sense.part_of_speech,
                    "wordnet": sense.wordnet_sense.name if sense.wordnet_sense else "",
                    "definition": sense.definition,
                    "collocates": " ".join(sense.collocates),
                }
                if sense.first:
                    row["first_year"] = sense.first.year
                    row["first_sentence"] = sense.first.use.sentence
                    row["first_source"] = sense.first.use.citation
                    row["unread_before"] = sense.first.unread_before
                rows.append(row)
        return rows

    def frequency_rows(self) -> list[dict[str, Cell]]:
        """List each word's frequency in each period, for `pandas.DataFrame`.

        Returns:
            The rows of frequencies.csv.
        """
        rows: list[dict[str, Cell]] = []
        for change in self:
            for period, count in change.uses.items():
                per_million = change.per_million[period]
                rows.append({"word": change.word, "period": period, "uses": count, "per_million": per_million})
        return rows

    def table(self) -> list[list[str]]:
        """Format the ranking for display.

        Returns:
            A header, and then the cells of each word as text.
        """
        rows = [["word", "changed", "change", "95% interval", "controls", "corrected p", "turning point", "uses"]]
        for change in self:
            if change.change is not None:
                yes_or_no = "yes" if change.changed else "no"
                cells = [
                    change.word,
                    yes_or_no if change.is_tested else "untested",
                    f"{change.change:.3f}",
                    f"{change.change_low:.3f} to {change.change_high:.3f}",
                    "" if change.control is None else f"{change.control:.3f}",
                    _p_text(change.p_value),
                    change.turning_point or "",
                    f"{sum(change.uses.values()):,}",
                ]
                rows.append(cells)
        has_turning_points = self.periods.are_years
        return rows if has_turning_points else [[*cells[:-2], cells[-1]] for cells in rows]

    def _repr_html_(self) -> str:
        header, *rows = self.table()
        notes = [[change.word, change.note] for change in self if change.note]
        return html_table(header, rows) + (html_table(["word", "note"], notes) if notes else "")


def _p_text(p_value: float | None) -> str:
    if p_value is None:
        return "none"
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"
