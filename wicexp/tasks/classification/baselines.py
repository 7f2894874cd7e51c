"""The classifier that needs no encoder, which one over an encoder has to beat."""

import numpy as np
from numpy.typing import NDArray

TF_IDF = "tf-idf"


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
