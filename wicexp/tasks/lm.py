"""How well a model predicts the words of a corpus, through the full softmax in fp32."""

import logging
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.data.batches import by_length
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.packing import pack
from wicexp.data.corpus.parts import PartMaker
from wicexp.data.corpus.readers import Document, read_documents
from wicexp.data.corpus.sources import source_at
from wicexp.encoders.base import Encoder
from wicexp.encoders.bilm import BATCH_TOKENS, BiLMEncoder, full_precision
from wicexp.errors import WicexpError
from wicexp.files import files_digest
from wicexp.results import Record
from wicexp.tasks.base import Outcome
from wicexp.training.metrics import LossSums, perplexity, perplexity_name
from wicexp.vocab import UNK

log = logging.getLogger(__name__)

_CHARACTERS_AT_ONCE = 1_000_000


class LanguageModelTask:
    def __init__(self, path: str) -> None:
        self._source = source_at("test", path)

    def digest(self) -> str:
        return files_digest(self._source.files)

    def run(self, encoder: Encoder) -> Outcome:
        if not isinstance(encoder, BiLMEncoder):
            raise WicexpError("task=lm needs a language model.")
        network, notes = encoder.network, Notes()
        notes.update(self._source.notes)
        sums, tokens, unknown = LossSums(), 0, 0
        with torch.no_grad(), tqdm(desc="Scoring", unit=" words", unit_scale=True, leave=False, disable=None) as bar:
            for examples in self._batches(encoder, notes):
                words = np.concatenate(examples)
                with full_precision(network.embedding.device):
                    loss, predictions = network.loss(encoder.batch(words, np.array(list(map(len, examples)))))
                sums.update(float(loss), predictions)
                tokens, unknown = tokens + len(words), unknown + int((words == UNK).sum())
                bar.update(len(words))
        if not tokens:
            raise self._source.without_words(notes)
        for line in notes.lines():
            log.info(f"{self._source.location}: {line}")
        objective = network.architecture.objective
        metrics = {f"test/{perplexity_name(objective)}": perplexity(sums.compute())}
        metrics |= {"test/tokens": tokens, "test/unknown_tokens": unknown}
        return Outcome([Record("lm", {"objective": objective}, metrics)])

    def _batches(self, encoder: BiLMEncoder, notes: Notes) -> Iterator[list[NDArray[np.int64]]]:
        """Examples packed as in training."""
        maker = PartMaker(encoder.tokenizer)
        for documents in self._documents(notes):
            part = maker.make(documents, notes)
            if len(part.tokens):
                ends = pack(part.sentence_ends, part.document_ends, encoder.max_length - 2)
                examples = np.split(np.array(encoder.vocabulary.encode(part.words))[part.tokens], ends[:-1])
                for indices in by_length(np.diff(ends, prepend=0), BATCH_TOKENS):
                    yield [examples[index] for index in indices]

    def _documents(self, notes: Notes) -> Iterator[list[Document]]:
        documents, characters = [], 0
        for path in self._source.files:
            for document in read_documents(path, notes):
                documents.append(document)
                characters += len(document.text)
                if characters >= _CHARACTERS_AT_ONCE:
                    yield documents
                    documents, characters = [], 0
        yield documents
