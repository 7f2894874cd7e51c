"""How well a model predicts the words of a corpus, through the full softmax in fp32."""

import logging
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.data.corpus import ptb
from wicexp.data.corpus.blocks import PartMaker
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.packing import pack
from wicexp.data.corpus.readers import Document, read_documents
from wicexp.data.corpus.sources import Source
from wicexp.data.text.ptb import PtbTokenizer
from wicexp.models.bilm.encoder import BATCH_TOKENS
from wicexp.models.encoder import Encoder
from wicexp.nn.batches import by_length

log = logging.getLogger(__name__)

_CHARACTERS_AT_ONCE = 1_000_000


def perplexities(encoder: Encoder, source: Source) -> dict[str, float]:
    notes, sums, tokens, unknown = Notes(), defaultdict[str, NDArray[np.float64]](lambda: np.zeros(2)), 0, 0
    notes.update(source.notes)
    with tqdm(desc="Scoring", unit=" words", unit_scale=True, leave=False, disable=None) as bar:
        for examples in _batches(encoder, source, notes):
            for name, loss_and_count in encoder.loss(examples).items():
                sums[name] += loss_and_count
            unknown += sum(not encoder.knows_token(word) for words in examples for word in words)
            tokens += (size := sum(map(len, examples)))
            bar.update(size)
    if not tokens:
        raise source.without_words(notes)
    for line in notes.lines():
        log.info(f"{source.location}: {line}")
    metrics = {f"test/{name}": float(np.exp(loss / predictions)) for name, (loss, predictions) in sums.items()}
    return metrics | {"test/tokens": tokens, "test/unknown_tokens": unknown}


def _batches(encoder: Encoder, source: Source, notes: Notes) -> Iterator[list[list[str]]]:
    """Examples packed as in training."""
    maker = PartMaker(encoder.tokenizer)
    parts = (maker.make(documents, notes) for documents in _documents(source, notes))
    if isinstance(encoder.tokenizer, PtbTokenizer) and all(map(ptb.is_prepared, source.files)):
        parts = (ptb.read_part([file]) for file in source.files)
    for part in (part for part in parts if len(part.tokens)):
        ends = pack(part.sentence_ends, part.document_ends, encoder.passage_length)
        examples = np.split(np.array(part.words, object)[part.tokens], ends[:-1])
        for indices in by_length(np.diff(ends, prepend=0), BATCH_TOKENS):
            yield [examples[index].tolist() for index in indices]


def _documents(source: Source, notes: Notes) -> Iterator[list[Document]]:
    documents, characters = [], 0
    for path in source.files:
        for document in read_documents(path, notes):
            documents.append(document)
            characters += len(document.text)
            if characters >= _CHARACTERS_AT_ONCE:
                yield documents
                documents, characters = [], 0
    yield documents
