"""Encode a sense-tagged text once: a vector for each of its senses, and samples of its words to fit weights on."""

import hashlib
import logging
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.data.semcor import TaggedWord
from wicexp.models.cache import cached_arrays, uses_digest
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.use_vectors import use_vectors

log = logging.getLogger(__name__)

FORMAT = 2
"""The version of the sense vectors in the cache."""
_USES_PER_BATCH = 12_000
_EVEN_SAMPLE_SIZE = 2000
_CALIBRATION_SAMPLE_SIZE = 12_000
_CALIBRATION_ONE_IN = 50


class SeenSenses(NamedTuple):
    """The senses that occur in a tagged text, each with its number of uses and the mean of their vectors."""

    keys: list[str]
    counts: NDArray[np.int64]
    vectors: Vectors


class WordSample(NamedTuple):
    """Some tagged words, with their (words, width) vectors."""

    words: list[TaggedWord]
    vectors: Vectors

    def first(self, count: int) -> "WordSample":
        """Return the start of the sample."""
        return WordSample(self.words[:count], self.vectors[:count])


class EncodedText(NamedTuple):
    """What is kept of a tagged text."""

    seen: SeenSenses
    even_sample: WordSample
    """Words that are evenly spaced through the text."""
    calibration_sample: WordSample
    """The words of the calibration sentences, followed by those of random other sentences."""


def is_calibration_sentence(words: Sequence[str]) -> bool:
    """Say whether a sentence is among the fixed few that a tagger is calibrated on, and its network not trained on."""
    return _sentence_hash(words) % _CALIBRATION_ONE_IN == 0


def encode_tagged_text(encoder: Encoder, state: str, tagged: Sequence[TaggedWord], cache: Path | None) -> EncodedText:
    """Encode every tagged word, or take the result from the cache."""
    use_counts = Counter(key for item in tagged for key in item.keys)
    keys = list(use_counts)
    counts = np.array(list(use_counts.values()))
    even_rows = list(range(0, len(tagged), len(tagged) // _EVEN_SAMPLE_SIZE + 1))
    calibration_rows = _calibration_rows(tagged)

    def encode(_missing: list[str]) -> dict[str, Vectors]:
        return {state: _sums_and_samples(encoder, state, tagged, keys, np.array(even_rows + calibration_rows))}

    encoded = cached_arrays(encoder, f"senses {FORMAT} {tagged_digest(tagged)}", [state], encode, cache)[state]
    sums, even_vectors, calibration_vectors = np.split(encoded, [len(keys), len(keys) + len(even_rows)])
    means = (sums / counts[:, None]).astype(np.float32)
    return EncodedText(
        seen=SeenSenses(keys, counts, means),
        even_sample=WordSample([tagged[row] for row in even_rows], even_vectors),
        calibration_sample=WordSample([tagged[row] for row in calibration_rows], calibration_vectors),
    )


def tagged_digest(tagged: Sequence[TaggedWord]) -> str:
    """Hash the sentences, ids, lemmas and sense keys of tagged words."""
    labels = "\n".join(" ".join([item.id, item.lemma, str(item.part_of_speech), *item.keys]) for item in tagged)
    sentences_digest = uses_digest(item.use for item in tagged)
    return hashlib.sha256(f"{sentences_digest} {labels}".encode(errors="replace")).hexdigest()


def _sentence_hash(words: Sequence[str]) -> int:
    return zlib.crc32(" ".join(words).encode(errors="replace"))


def _calibration_rows(tagged: Sequence[TaggedWord]) -> list[int]:
    """Order the words by their sentence's remainder, which is 0 for a calibration sentence, and take the first."""
    remainders = [_sentence_hash(item.use.words) % _CALIBRATION_ONE_IN for item in tagged]
    return np.argsort(remainders, kind="stable")[:_CALIBRATION_SAMPLE_SIZE].tolist()


def _sums_and_samples(
    encoder: Encoder, state: str, tagged: Sequence[TaggedWord], keys: list[str], sample_rows: NDArray[np.int64]
) -> Vectors:
    """Return one array for the cache: the sum of each sense's vectors, and then the vectors of `sample_rows`."""
    log.info(f"Making sense vectors from {len(tagged):,} tagged words, in the state {state}.")
    row_by_key = {key: row for row, key in enumerate(keys)}
    sums = np.zeros((len(keys), encoder.width(state)), np.float32)
    samples = np.zeros((len(sample_rows), encoder.width(state)), np.float32)
    with tqdm(total=len(tagged), desc="Sense vectors", unit=" words", leave=False, disable=None) as bar:
        for start, end in _batches_of_whole_sentences(tagged):
            batch = tagged[start:end]
            vectors = use_vectors(encoder, [item.use for item in batch], [state])[state]
            for item, vector in zip(batch, vectors, strict=True):
                for key in item.keys:
                    sums[row_by_key[key]] += vector
            is_in_batch = (sample_rows >= start) & (sample_rows < end)
            samples[is_in_batch] = vectors[sample_rows[is_in_batch] - start]
            bar.update(len(batch))
    return np.concatenate([sums, samples])


def _batches_of_whole_sentences(tagged: Sequence[TaggedWord]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each batch. A sentence's uses stay together, so the sentence is encoded once."""
    start = 0
    while start < len(tagged):
        end = min(start + _USES_PER_BATCH, len(tagged))
        while end < len(tagged) and tagged[end].use.words is tagged[end - 1].use.words:
            end += 1
        yield start, end
        start = end
