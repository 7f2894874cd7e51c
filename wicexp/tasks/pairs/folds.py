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
    of a pair always stay in one fold.
    """
    labels = np.array(split.labels)
    keys = [pair_key(pair) for pair in split.pairs]
    # In a file without a column for the word, a pair and its reverse may get different lemmas, such as "ran" and
    # "runs". Use the alphabetically first lemma for both.
    lemma_of_key: dict[str, str] = {}
    for key, pair in zip(keys, split.pairs, strict=True):
        lemma = pair.lemma.casefold()
        lemma_of_key[key] = min(lemma, lemma_of_key.get(key, lemma))
    lemmas = [lemma_of_key[key] for key in keys]

    has_two_lemmas_per_fold = len(set(lemmas)) >= 2 * count
    if has_two_lemmas_per_fold:
        folds = _assign_folds(labels, lemmas, count)
        if _every_training_set_has_both_labels(labels, folds, count):
            return _without_gaps(folds)
    return _without_gaps(_assign_folds(labels, keys, count))


def _assign_folds(labels: NDArray[np.bool_], groups: list[str], count: int) -> NDArray[np.int64]:
    """Return stratified folds that keep each group whole. Some folds may be empty."""
    from sklearn.model_selection import StratifiedGroupKFold  # scikit-learn is slow to import.

    possible_count = max(2, min(count, len(set(groups))))
    splitter = StratifiedGroupKFold(possible_count, shuffle=True, random_state=0)
    folds = np.zeros(len(labels), np.int64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The splitter warns if a label has fewer pairs than there are folds.
        # The splitter uses only the length of X.
        partitions = splitter.split(X=labels, y=labels, groups=_alphabetical_ranks(groups))
        for fold, (_, held_out) in enumerate(partitions):
            folds[held_out] = fold
    return folds


def _every_training_set_has_both_labels(labels: NDArray[np.bool_], folds: NDArray[np.int64], count: int) -> bool:
    return all(len(set(labels[folds != fold])) == 2 for fold in range(count))


def _without_gaps(folds: NDArray[np.int64]) -> list[int]:
    """Renumber the non-empty folds as 0, 1, 2 and so on."""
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
    """Downsample a subset's majority label to the size of the minority, unless the imbalance is significant.

    Every stratified fold has the file's majority label, even if that majority is due to chance. A fit that learned
    the majority would score about 52.5% on 100 randomly labelled pairs. The pairs with the highest `ranks` are dropped.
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
    surplus_rows = majority_by_rank[len(minority) :]
    kept = subset.copy()
    kept[surplus_rows] = False
    return kept


def _alphabetical_ranks(names: list[str]) -> NDArray[np.int64]:
    """Return each name's index among the sorted distinct names."""
    rank_of_name = {name: rank for rank, name in enumerate(sorted(set(names)))}
    return np.array([rank_of_name[name] for name in names])
