"""Folds of labelled pairs, for cross-validation."""

import warnings

import numpy as np

from wicexp.text.uses import Split


def lemma_folds(split: Split, count: int) -> list[int]:
    """A word's pairs stay in one fold, as they often share sentences, unless there are too few words for that."""
    from sklearn.model_selection import StratifiedGroupKFold

    labels, folds = np.array(split.labels), np.zeros(len(split.pairs), int)
    words = np.unique([pair.lemma.casefold() for pair in split.pairs], return_inverse=True)[1]
    for groups in [words] * int(words.max() + 1 >= 2 * count) + [np.arange(len(labels))]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for fold, (_, held) in enumerate(
                StratifiedGroupKFold(count, shuffle=True, random_state=0).split(labels, labels, groups)
            ):
                folds[held] = fold
        if all(len(set(labels[folds != fold])) == 2 for fold in range(count)):
            break
    return folds.tolist()
