"""Folds of labelled pairs, for cross-validation."""

import warnings

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Split
from wicexp.tasks.pairs.audit import question_of


def lemma_folds(split: Split, count: int) -> list[int]:
    """Each pair's fold, whatever the order of the pairs.

    A word's pairs stay in one fold, as they often share sentences, unless there are too few words for that. Copies of
    a pair always do.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    labels, folds = np.array(split.labels), np.zeros(len(split.pairs), int)
    question_keys = [question_of(pair) for pair in split.pairs]
    # Without a column for the word, a pair and its reverse may have two forms of it as their lemmas.
    lemma_of: dict[str, str] = {}
    for question, pair in zip(question_keys, split.pairs, strict=True):
        lemma = pair.lemma.casefold()
        lemma_of[question] = min(lemma, lemma_of.get(question, lemma))
    words = _numbered([lemma_of[question] for question in question_keys])
    questions = _numbered(question_keys)
    has_enough_words = words.max() + 1 >= 2 * count
    for groups in [words, questions] if has_enough_words else [questions]:
        splitter = StratifiedGroupKFold(max(2, min(count, groups.max() + 1)), shuffle=True, random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for fold, (_, held) in enumerate(splitter.split(labels, labels, groups)):
                folds[held] = fold
        if all(len(set(labels[folds != fold])) == 2 for fold in range(count)):
            break
    return np.unique(folds, return_inverse=True)[1].tolist()


def folds_of_each_language(split: Split, languages: list[str], count: int) -> list[int]:
    """The folds that each language's pairs would have if they were scored alone."""
    folds = np.zeros(len(split.pairs), int)
    for language in set(languages):
        rows = [index for index, name in enumerate(languages) if name == language]
        folds[rows] = lemma_folds(split.part(rows), count)
    return folds.tolist()


def shuffled_places(split: Split) -> NDArray[np.int64]:
    """Each pair's place in a shuffled order, whatever the order of the pairs."""
    questions = _numbered([question_of(pair) for pair in split.pairs])
    return np.random.default_rng(0).permutation(len(questions))[questions]


def without_chance_majority(
    labels: NDArray[np.bool_], rows: NDArray[np.bool_], places: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """`rows` with as many pairs of each label, unless one label leads by more than a coin's tosses would give.

    Stratified folds all have the file's majority, even one that is luck. A fit that learned it would score about 52.5%
    on 100 randomly labelled pairs. The pairs that are left out are those with the last `places`.
    """
    from scipy.stats import binomtest

    rarer, commoner = sorted((np.flatnonzero(rows & labels), np.flatnonzero(rows & ~labels)), key=len)
    if len(rarer) == 0 or binomtest(len(rarer), len(rarer) + len(commoner)).pvalue < 0.05:
        return rows
    surplus = commoner[np.argsort(places[commoner])][len(rarer) :]
    kept = rows.copy()
    kept[surplus] = False
    return kept


def _numbered(names: list[str]) -> np.ndarray:
    """Each name's place among the distinct ones, in the order of the alphabet."""
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.array([numbers[name] for name in names])
