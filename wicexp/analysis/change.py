"""Measure how far each word's use differs between periods, and flag the words that move more than others do."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from wicexp.analysis.arrivals import turnover_of
from wicexp.analysis.change_results import Changes, WordChange
from wicexp.analysis.controls import Controls
from wicexp.analysis.effect_size import effect_size, numbered_by_appearance
from wicexp.analysis.induction import EARLIER_USES_READ, cluster_sample
from wicexp.analysis.lexicon import Lexicon
from wicexp.analysis.permutation import permutation_p_value
from wicexp.analysis.screening import screen
from wicexp.analysis.study import Sample, Study
from wicexp.analysis.turning_point import FEWEST_USES, clearest_split, possible_splits
from wicexp.data.index.collection import FoundUses
from wicexp.data.index.word_forms import Query
from wicexp.errors import WicexpError
from wicexp.results.stats import holm
from wicexp.similarity.clustering import principal_components
from wicexp.tasks.coverage import language_caveat

log = logging.getLogger(__name__)

USES_OF_A_WORD = 300
"""By default the periods share this many uses of each word equally."""
_SIGNIFICANCE = 0.05
_WORDS_AT_ONCE = 5
_COMPONENTS_FOR_THE_TEST = 32
_MOST_ARRIVALS_LISTED = 30
_MOST_ARRIVALS_CHECKED = 1000
_USES_FOR_COVERAGE = 6
_TOO_FEW_DOCUMENTS = "too few documents for a p-value, so the interval covers only the choice of sentences"


def measure_change(
    study: Study, queries: Sequence[Query] | None, part_of_speech: str | None, uses_per_period: int | None
) -> Changes:
    """Rank the words of `queries`. Without any, screen the corpus's words, and rank the likeliest to have changed."""
    period_names = study.periods.names
    if len(period_names) < 2:
        raise WicexpError(f"All documents lie in {period_names[0]}, so there is nothing to compare it with.")
    lexicon = Lexicon(study.collection, study.language)
    summary = study.collection.catalogue.summary()
    further_uses = EARLIER_USES_READ
    compared_count = 0
    arrivals: list[WordChange] = []
    if queries is None:
        screening = screen(study, lexicon)
        queries = [Query(word, part_of_speech=part_of_speech) for word in screening.candidates]
        further_uses = 0
        compared_count = screening.screened_count
        arrivals = _arrivals(study, [word for word in screening.one_sided if word not in screening.candidates])
        screened = f"Screened {compared_count:,} words, and tested the {len(queries):,} whose contexts differ most."
        summary = f"{summary} {screened}"
        log.info(f"Screened {compared_count:,} words. Encoding the {len(queries):,} whose contexts differ most.")

    controls = Controls(study, lexicon)
    uses_per_period = uses_per_period or max(2, USES_OF_A_WORD // len(period_names))
    results = []
    with tqdm(total=len(queries), desc="Comparing", unit="word", leave=False, disable=None) as bar:
        for start in range(0, len(queries), _WORDS_AT_ONCE):
            for sample in study.samples(queries[start : start + _WORDS_AT_ONCE], uses_per_period):
                results.append(_measure_word(study, sample, controls, further_uses))
                bar.update()
    _warn_of_unknown_vocabulary(study, results)

    measured = [result for result in results if result.change is not None]
    unmeasured = [result for result in results if result.change is None]
    changes = Changes([*_rank_and_flag(measured, compared_count), *unmeasured, *arrivals])
    changes.periods = study.periods
    changes.summary = summary
    return changes


def _measure_word(study: Study, sample: Sample, controls: Controls, further_uses: int) -> WordChange:
    result = _frequencies(study, sample.query.word, sample.found)
    use_periods = sample.hits["period"].astype(np.int64)
    sample_sizes = np.bincount(use_periods, minlength=len(study.periods.names))
    splits = possible_splits(study.periods, sample_sizes)
    if not len(splits):
        note = _rarity_note(study, sample_sizes.tolist())
        log.warning(f"{result.word!r:.60} is {note}.")
        return replace(result, note="; ".join(filter(None, [note, result.note])))

    documents = numbered_by_appearance(study.collection.catalogue.unit_of[sample.hits["document"]])
    components = principal_components(sample.vectors, _COMPONENTS_FOR_THE_TEST)
    p_value = permutation_p_value(components, use_periods, documents, splits, study.seed)
    notes = [result.note]
    if p_value is None:
        notes.append(_TOO_FEW_DOCUMENTS)
        documents = np.arange(len(documents))
    is_later = clearest_split(sample.vectors, use_periods, documents, splits, is_ordered=study.periods.is_ordered)
    size = effect_size(sample.vectors, is_later[use_periods], documents)
    background = controls.background(result.word, sum(result.uses.values()), is_later)
    if background is None:
        notes.append("too few other words to compare it with")
    later_period = study.periods.names[np.argmax(is_later)]
    if not study.periods.is_ordered and len(study.periods.names) > 2:
        notes.append(f"{later_period} differs most from the rest")
    return replace(
        result,
        change=size.value,
        change_low=size.low,
        change_high=size.high,
        control=background.upper_quartile if background else None,
        changed=background is not None and background.is_exceeded_by(size),
        uncorrected_p=p_value,
        turning_point=later_period if study.periods.is_ordered else None,
        senses=cluster_sample(study, sample, cluster_count=None, further_uses=further_uses),
        note="; ".join(filter(None, notes)),
    )


def _frequencies(study: Study, word: str, found: FoundUses) -> WordChange:
    """Start a word's result with all that needs no encoding."""
    names = study.periods.names
    per_million = 1e6 * found.counts / study.collection.catalogue.period_words
    return WordChange(
        word,
        uses=dict(zip(names, found.counts.tolist(), strict=True)),
        per_million=dict(zip(names, per_million.tolist(), strict=True)),
        note=turnover_of(found, study.collection).note,
    )


def _rarity_note(study: Study, sample_sizes: list[int]) -> str:
    if study.periods.is_ordered and not study.periods.are_years:
        count = min(sample_sizes)
        corpus = study.periods.describe(study.periods.names[sample_sizes.index(count)])
        if count == 0:
            return f"absent from {corpus}"
        return f"too rare: in only {count} sentences of {corpus}, and needs {FEWEST_USES}"
    if not any(sample_sizes):
        return "absent from the corpus"
    return f"too rare: it needs {FEWEST_USES} sentences on each side of a split, and has {sum(sample_sizes)} in all"


def _arrivals(study: Study, words: Sequence[str]) -> list[WordChange]:
    """Check in the whole corpus which of these words arrive or vanish, and return the clearest cases."""
    cases = []
    for word in words[:_MOST_ARRIVALS_CHECKED]:
        found = study.find(Query(word))
        turnover = turnover_of(found, study.collection)
        if turnover.note:
            cases.append((turnover, _frequencies(study, word, found)))
    cases.sort(key=lambda case: -case[0].strength)
    arriving = [result for turnover, result in cases if turnover.arrives]
    vanishing = [result for turnover, result in cases if not turnover.arrives]
    return arriving[:_MOST_ARRIVALS_LISTED] + vanishing[:_MOST_ARRIVALS_LISTED]


def _rank_and_flag(results: list[WordChange], screened_count: int) -> list[WordChange]:
    """Correct the p-values for all the words that were compared, including any that the screening set aside.

    So far `changed` says only that a word exceeds its controls. It stays set only if the p-value is significant too.
    """
    ranked = sorted(results, key=lambda result: (-(result.change or 0), result.word))
    p_values = [1.0 if result.uncorrected_p is None else result.uncorrected_p for result in ranked]
    corrected = holm(p_values + [1.0] * (screened_count - len(ranked)))
    flagged = []
    for result, p_value in zip(ranked, corrected, strict=False):
        if result.uncorrected_p is None:
            flagged.append(replace(result, changed=False))
        else:
            flagged.append(replace(result, p_value=p_value, changed=result.changed and p_value < _SIGNIFICANCE))
    return flagged


def _warn_of_unknown_vocabulary(study: Study, results: Sequence[WordChange]) -> None:
    """Warn if an encoder that does not list its languages knows few of the corpora's words."""
    if study.encoder.languages:
        return
    uses = []
    for result in results:
        for sense in result.senses.senses if result.senses else []:
            uses += [study.encoder_input(use, result.word) for use in sense.uses[:_USES_FOR_COVERAGE]]
    caveat = language_caveat(study.encoder, uses, "the corpora")
    if caveat:
        log.warning(caveat)
