"""The tf-idf baseline for text classification, which needs no encoder."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wicexp.errors import WicexpError
from wicexp.io.drafts import atomic_file
from wicexp.results.predictions import rounded
from wicexp.results.selection import select_on_dev
from wicexp.tasks.classification.dataset import CACHE_SUBFOLDER, TextDataset
from wicexp.tasks.scores import Scores

log = logging.getLogger(__name__)

TF_IDF = "tf-idf"
_C_VALUES = (1, 10, 100)
_TOKEN_PATTERN = r"\w+|\A\W*\Z"
"""A token is a word, or else the whole of a text that has no word."""
_MAX_TEXTS_TO_KEEP_RARE_TERMS = 1000


def score_tf_idf(dataset: TextDataset, cache: Path) -> Scores:
    """Return the baseline's log-odds on dev and test. They are cached, as no encoder or seed affects them."""
    path = cache / CACHE_SUBFOLDER / f"{dataset.digest()}.tf-idf.npz"
    log_odds = _read_cached(path)
    if log_odds is None:
        log.info("Fitting tf-idf, to compare with.")
        log_odds = _fit_tf_idf(dataset)
        with suppress(WicexpError), atomic_file(path) as file:  # Carry on if the cache cannot be written.
            np.savez(file, **log_odds)  # type: ignore[arg-type]  # mypy takes the keys for savez's options.
    rounded_log_odds = {split: rounded(scores) for split, scores in log_odds.items()}
    return Scores({"control": TF_IDF}, rounded_log_odds)


def _read_cached(path: Path) -> dict[str, NDArray[np.float64]] | None:
    """Return the cached log-odds, or None if the file is missing or damaged in any way."""
    with suppress(Exception), np.load(path) as cached:
        return dict(cached)
    return None


def _fit_tf_idf(dataset: TextDataset) -> dict[str, NDArray[np.float64]]:
    """Fit a logistic regression on unigrams and bigrams, select C on dev, and score dev and test."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # scikit-learn is slow to import.
    from sklearn.linear_model import LogisticRegression

    train = dataset.splits["train"]
    vectorizer = TfidfVectorizer(
        token_pattern=_TOKEN_PATTERN,
        ngram_range=(1, 2),
        sublinear_tf=True,
        min_df=2 if len(train.texts) > _MAX_TEXTS_TO_KEEP_RARE_TERMS else 1,
    )
    train_features = vectorizer.fit_transform(train.texts)
    features = {name: vectorizer.transform(split.texts) for name, split in dataset.splits.items() if name != "train"}

    regressions = []
    for C in _C_VALUES:
        regression = LogisticRegression(C=C, solver="liblinear", dual=True, random_state=0)
        regressions.append(regression.fit(train_features, train.labels))
    dev_labels = dataset.splits["dev"].labels
    selected = select_on_dev(regressions, lambda candidate: candidate.score(features["dev"], dev_labels))
    return {name: selected.decision_function(split_features) for name, split_features in features.items()}
