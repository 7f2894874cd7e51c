"""Scores that need no model, which a model has to beat."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wicexp.text.uses import Pair, Use

TF_IDF = "tf-idf"


def majority(pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """The same score for all, so the threshold can only choose the commoner label."""
    return np.zeros(len(pairs))


def word_overlap(pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """The share of the two contexts' distinct words that occur in both."""
    contexts = [map(_context, pair.uses) for pair in pairs]
    return np.array([len(first & second) / max(1, len(first | second)) for first, second in contexts])


def _context(use: Use) -> set[str]:
    return {word.casefold() for at, word in enumerate(use.words) if at != use.focus and any(map(str.isalnum, word))}


def tf_idf(splits: dict[str, tuple[list[str], list[bool]]]) -> dict[str, NDArray[np.float64]]:
    """Log-odds from logistic regression on words and word pairs, with C chosen on dev."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    texts, labels = splits["train"]
    counter = TfidfVectorizer(token_pattern=r"\w+|\A\W*\Z", ngram_range=(1, 2), sublinear_tf=True)
    train = counter.set_params(min_df=2 if len(texts) > 1000 else 1).fit_transform(texts)
    others = {name: counter.transform(split_texts) for name, (split_texts, _) in splits.items() if name != "train"}
    fits = (
        LogisticRegression(C=C, solver="liblinear", dual=True, random_state=0).fit(train, labels) for C in (1, 10, 100)
    )
    best = max(fits, key=lambda fit: fit.score(others["dev"], splits["dev"][1]))
    return {name: best.decision_function(features) for name, features in others.items()}


FOR_PAIRS = {"majority class": majority, "word overlap": word_overlap}
WITHOUT_A_MODEL = (*FOR_PAIRS, TF_IDF)
