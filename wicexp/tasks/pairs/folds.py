"""Folds of labelled pairs, for cross-validation."""

import warnings

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Split
from wicexp.tasks.pairs.audit import pair_key

_SIGNIFICANCE_LEVEL = 0.05


def lemma_folds(split: Split, count: int) -> list[int]:
    """Return each pair's fold, which does not depend on the order of the pairs.

    A lemma's pairs stay in one fold, as they often share sentences, unless there are too few lemmas for that. Copies
    of a pair always do.
    """
    labels = np.array(split.labels)
    keys = [pair_key(pair) for pair in split.pairs]
    # Without a column for the word, a pair and its reverse may have two forms of it as their lemmas.
    lemma_of_key: dict[str, str] = {}
    for key, pair in zip(keys, split.pairs, strict=True):
        lemma = pair.lemma.casefold()
        lemma_of_key[key] = min(lemma, lemma_of_key.get(key, lemma))
    lemmas = [lemma_of_key[key] for key in keys]

    if len(set(lemmas)) >= 2 * count:
        folds = _assign_folds(labels, lemmas, count)
        if _every_training_set_has_both_labels(labels, folds, count):
            return _without_gaps(folds)
    return _without_gaps(_assign_folds(labels, keys, count))


def _assign_folds(labels: NDArray[np.bool_], groups: list[str], count: int) -> NDArray[np.int64]:
    """Return stratified folds that keep each group whole. Some may be empty."""
    from sklearn.model_selection import StratifiedGroupKFold  # scikit-learn is slow to import.

    possible_count = max(2, min(count, len(set(groups))))
    splitter = StratifiedGroupKFold(possible_count, shuffle=True, random_state=0)
    folds = np.zeros(len(labels), np.int64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns where a label has fewer pairs than there are folds.
        for fold, (_, held_out) in enumerate(splitter.split(labels, labels, _alphabetical_ranks(groups))):
            folds[held_out] = fold
    return folds


def _every_training_set_has_both_labels(labels: NDArray[np.bool_], folds: NDArray[np.int64], count: int) -> bool:
    return all(len(set(labels[folds != fold])) == 2 for fold in range(count))


def _without_gaps(folds: NDArray[np.int64]) -> list[int]:
    """Number the folds that are not empty from zero."""
    _, renumbered = np.unique(folds, return_inverse=True)
    return renumbered.tolist()


def folds_of_each_language(split: Split, languages: list[str], count: int) -> list[int]:
    """Return the fold that each pair would have if its language were scored alone."""
    folds = np.zeros(len(split.pairs), int)
    for language in set(languages):
        rows = [row for row, name in enumerate(languages) if name == language]
        folds[rows] = lemma_folds(split.subset(rows), count)
    return folds.tolist()


def shuffled_ranks(split: Split) -> NDArray[np.int64]:
    """Return each pair's rank in a shuffled order, which does not depend on the order of the pairs."""
    ranks = _alphabetical_ranks([pair_key(pair) for pair in split.pairs])
    return np.random.default_rng(0).permutation(len(ranks))[ranks]


def without_chance_majority(
    labels: NDArray[np.bool_], subset: NDArray[np.bool_], ranks: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Narrow a subset of the pairs to as many of each label, unless one label leads by more than chance would give.

    Stratified folds all have the file's majority, even one that is luck. A fit that learned it would score about 52.5%
    on 100 randomly labelled pairs. The pairs that are left out are those with the highest `ranks`.
    """
    from scipy.stats import binomtest  # SciPy is slow to import.

    same_rows = np.flatnonzero(subset & labels)
    different_rows = np.flatnonzero(subset & ~labels)
    minority, majority = sorted([same_rows, different_rows], key=len)
    if len(minority) == 0:
        return subset
    if binomtest(len(minority), len(minority) + len(majority)).pvalue < _SIGNIFICANCE_LEVEL:
        return subset
    majority_by_rank = majority[np.argsort(ranks[majority])]
    kept = subset.copy()
    kept[majority_by_rank[len(minority) :]] = False
    return kept


def _alphabetical_ranks(names: list[str]) -> NDArray[np.int64]:
    """Return each name's index among the sorted distinct names."""
    rank_of_name = {name: rank for rank, name in enumerate(sorted(set(names)))}
    return np.array([rank_of_name[name] for name in names])
