"""Score a user's pairs in batches, in constant memory: the work behind `Model.score`."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Literal, Protocol, runtime_checkable

from wicexp.api.verdicts import Verdict, predict_pairs, warn_of_unknown
from wicexp.data.pair_files import PairRow, read_pairs, with_gold
from wicexp.data.paths import user_path
from wicexp.data.text.languages import pair_language
from wicexp.data.text.uses import Pair, as_written
from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, truth
from wicexp.models.encoder import Encoder
from wicexp.models.language_check import LanguageCheck
from wicexp.results.stats import wilson_interval
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.pairs.audit import pair_hash

log = logging.getLogger(__name__)

_BATCH_SIZE = 1000


@runtime_checkable
class DataFrame(Protocol):
    """A pandas DataFrame, as far as it is used here. pandas need not be installed."""

    iloc: object

    def to_dict(self, orient: Literal["records"]) -> Iterable[Mapping[str, object]]:
        """Return a dictionary for each row."""


PairSource = str | os.PathLike[str] | Iterable[Mapping[str, object]] | DataFrame


class PairScorer:
    """An encoder with the similarity that it predicts by."""

    def __init__(self, encoder: Encoder, similarity: Similarity) -> None:
        self.encoder = encoder
        self.similarity = similarity
        self.training_pair_hashes = set(similarity.fitted_pairs.split())


class PairStream:
    """One pass over a file or a list of pairs. The accuracy and the unknown words are logged at the end."""

    def __init__(
        self, scorer_for: Callable[[str], PairScorer], language_check: LanguageCheck, stated_language: str | None
    ) -> None:
        """`scorer_for` is given the language of each pair, which is detected unless the user has stated one."""
        self._scorer_for = scorer_for
        self._language_check = language_check
        self._stated_language = stated_language
        self._first_foreign_language: str | None = None
        self._unknown_forms: Counter[str] = Counter()
        self._training_pair_count = 0
        self._labelled_count = 0
        self._correct_count = 0

    def score(self, pairs: PairSource, *, skip_bad: bool) -> Iterator[Verdict]:
        """Yield a prediction for each row. The error for bad rows lists them all, and so is raised at the end."""
        rows, bad_rows = _open_pairs(pairs, self._stated_language)
        rows = (self._without_foreign_pair(row, bad_rows) for row in rows)
        while batch := list(islice(rows, _BATCH_SIZE)):
            # After the first bad row, the rest is read only to find the other bad rows.
            if skip_bad or not bad_rows.lines:
                yield from self._score_batch(batch)
        self._report_bad_rows(bad_rows, skip_bad=skip_bad)
        warn_of_unknown(self._unknown_forms)
        self._log_accuracy()

    def _without_foreign_pair(self, row: PairRow, bad_rows: BadRows) -> PairRow:
        """Treat a row in a language that the model cannot read as a bad one."""
        if not row.pair:
            return row
        for side, use in enumerate(row.pair.uses, 1):
            sentence, _ = as_written(use.words)
            language = self._language_check.foreign_language(sentence)
            if language:
                cause = f"the model cannot read the language of sentence{side}, which seems to be {language!r}"
                bad_rows.add(row.row, cause)
                self._first_foreign_language = self._first_foreign_language or language
                return row._replace(pair=None)
        return row

    def _score_batch(self, rows: list[PairRow]) -> list[Verdict]:
        pairs_by_scorer: dict[PairScorer, dict[int, Pair]] = defaultdict(dict)
        for index, row in enumerate(rows):
            if row.pair:
                pairs_by_scorer[self._scorer_for(self._language_of(row.pair))][index] = row.pair

        verdicts = [Verdict(same=None, probability=None, id=row.id) for row in rows]  # Bad rows keep these.
        for scorer, pairs in pairs_by_scorer.items():
            predicted = predict_pairs(scorer.encoder, scorer.similarity, [pair.uses for pair in pairs.values()])
            for (index, pair), verdict in zip(pairs.items(), predicted, strict=True):
                self._unknown_forms.update(verdict.unknown)
                self._count_answer(scorer, pair, verdict, label=truth(rows[index].label))
                verdicts[index] = verdict._replace(id=rows[index].id)
        return verdicts

    def _language_of(self, pair: Pair) -> str:
        first_text, second_text = (as_written(use.words)[0] for use in pair.uses)
        return self._stated_language or pair_language(first_text, second_text)

    def _count_answer(self, scorer: PairScorer, pair: Pair, verdict: Verdict, *, label: bool | None) -> None:
        if verdict.same is None or label is None:
            return
        if pair_hash(pair) in scorer.training_pair_hashes:
            self._training_pair_count += 1
        else:
            self._labelled_count += 1
            self._correct_count += int(verdict.same == label)

    def _report_bad_rows(self, bad_rows: BadRows, *, skip_bad: bool) -> None:
        advice = ""
        if self._first_foreign_language:
            advice = f"\n{self._language_check.refusal('Such a row', self._first_foreign_language)}"
        if not skip_bad:
            bad_rows.refuse(f"Fix them, or score the rest with --skip-bad (skip_bad=True).{advice}")
        if bad_rows.lines:
            log.warning(f"{bad_rows}\nThey get no answer.{advice}")

    def _log_accuracy(self) -> None:
        if self._training_pair_count:
            log.info(
                f"The similarity was fitted on {self._training_pair_count:,} of these pairs, "
                "so they count in no accuracy."
            )
        if self._labelled_count:
            accuracy = self._correct_count / self._labelled_count
            low, high = wilson_interval(accuracy, self._labelled_count)
            log.info(
                f"Accuracy on the {self._labelled_count:,} labelled pairs: "
                f"{accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"
            )


def _open_pairs(pairs: PairSource, language: str | None) -> tuple[Iterator[PairRow], BadRows]:
    """Return the rows, and the collector that their reader adds bad rows to."""
    if isinstance(pairs, str | os.PathLike):
        path = user_path(pairs)
        bad_rows = BadRows(path)
        return with_gold(read_pairs(path, bad_rows, language), path), bad_rows
    if isinstance(pairs, DataFrame):
        pairs = pairs.to_dict("records")
    if isinstance(pairs, Mapping) or not isinstance(pairs, Iterable):
        raise WicexpError("score takes a file's path, or a list of dictionaries with word, sentence1 and sentence2.")
    bad_rows = BadRows("The list of pairs")
    return read_pairs(pairs, bad_rows, language), bad_rows
