"""A word's uses in a corpus, clustered by the model's states."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.corpus.notes import Notes
from wicexp.corpus.readers import read_documents
from wicexp.corpus.sources import source_at
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError
from wicexp.text import forms
from wicexp.text.focus import Span, find_use, occurrences
from wicexp.text.tokenizer import Tokenizer
from wicexp.text.uses import Use

MOST_CLUSTERS = 6
_FEWEST_USES = 4
_MOST_REMEMBERED = 2_000_000
_REACH = 300
"""Characters on each side of a use, within which its sentence is looked for."""
_LETTERS = re.compile(r"[^\W\d_]+")


class Occurrence(NamedTuple):
    sentence: str
    span: Span

    @property
    def use(self) -> Use:
        return find_use(self.sentence, None, self.span)


@dataclass(frozen=True)
class Clustering:
    clusters: list[list[Occurrence]]
    """From the largest down, each from its most typical use on."""
    points: list[NDArray[np.float64]]
    """For each cluster, its uses on the first two principal components."""
    silhouette: float


def sample_uses(word: str, corpus: str, most: int, seed: int) -> tuple[list[Occurrence], int]:
    """An even sample from the whole corpus, and the number of uses that it has."""
    generator, kept, total = random.Random(seed), list[tuple[str, Span]](), 0
    for total, place in enumerate(_places(word, corpus), 1):
        if len(kept) < most:
            kept.append(place)
        elif (at := generator.randrange(total)) < most:
            kept[at] = place
    return list(dict.fromkeys(_sentence(*place) for place in kept)), total


def cluster(encoder: Encoder, uses: list[Occurrence], state: str, count: int | None, seed: int) -> Clustering:
    """k-means on centred states of unit length. Without `count`, the one with the best silhouette."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.metrics import silhouette_score

    vectors = encoder.encode_uses([occurrence.use for occurrence in uses], [state])[state].astype(np.float64)
    distinct = len(np.unique(vectors.round(4), axis=0))
    if distinct < max(_FEWEST_USES, (count or 0) + 1):
        raise WicexpError(f"The corpus has the word in {distinct} different contexts, too few to cluster.")
    vectors -= vectors.mean(0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    counts = [count] if count else range(2, min(MOST_CLUSTERS, distinct // 2) + 1)
    fits = [KMeans(k, n_init=5, random_state=seed).fit(vectors) for k in counts]
    silhouettes = [float(silhouette_score(vectors, fit.labels_)) for fit in fits]
    best = fits[int(np.argmax(silhouettes))]
    order = np.argsort(best.transform(vectors).min(1), kind="stable")
    members = sorted((order[best.labels_[order] == label] for label in range(best.n_clusters)), key=len, reverse=True)
    points = PCA(2, random_state=seed).fit_transform(vectors)
    return Clustering(
        [[uses[at] for at in indices] for indices in members],
        [points[indices] for indices in members],
        max(silhouettes),
    )


def _places(word: str, corpus: str) -> Iterator[tuple[str, Span]]:
    """Each use, with the text around it. A pattern of the forms met so far spares tokenising the rest."""
    if not (first := _LETTERS.search(word.casefold())):
        raise WicexpError(f"{word!r} is not a word.")
    seen, spellings, notes, lemma = set[str](), {first[0]}, Notes(), forms.lemma(first[0])
    for path in tqdm(source_at("text", corpus).files, "Reading", unit="file", leave=False, disable=None):
        for text in (document.prose(notes) for document in read_documents(path, notes)):
            new = set(text.lower().split()) - seen
            seen.update(new if len(seen) < _MOST_REMEMBERED else ())
            spellings.update(form for form in _LETTERS.findall(" ".join(new)) if forms.is_form(form, lemma))
            pattern = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(spellings)))})(?![^\W_])", re.I)
            for match in pattern.finditer(text):
                if text[match.start() - 1 : match.start()].isalnum():
                    continue
                span = match.span()
                if first[0] != word.casefold():  # Several words, or a hyphen.
                    found = occurrences(text[span[0] : span[0] + 2 * len(word) + 10], word)
                    if not found or found[0][0]:
                        continue
                    span = span[0], span[0] + found[0][1]
                start = max(0, span[0] - _REACH)
                yield text[start : span[1] + _REACH], (span[0] - start, span[1] - start)


def _sentence(text: str, span: Span) -> Occurrence:
    sentences = Tokenizer().sentences(text)
    sentence = next(tokens for tokens in sentences if tokens[-1].end > span[0])
    start = max(min(sentence[0].start, span[0]), text.rfind("\n", 0, span[0]) + 1)
    end = min(max(sentence[-1].end, span[1]), (text + "\n").index("\n", span[1]))
    return Occurrence(text[start:end], (span[0] - start, span[1] - start))
