"""How well a model predicts the words of a corpus, through the full softmax in fp32."""

import logging
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from wicexp.data.corpus import ptb
from wicexp.data.corpus.blocks import BlockMaker, TokenBlock
from wicexp.data.corpus.documents import Document
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.packing import pack
from wicexp.data.corpus.readers import read_documents
from wicexp.data.corpus.sources import CorpusSource
from wicexp.data.text.ptb import PtbTokenizer
from wicexp.models.bilm.encoder import BATCH_TOKENS
from wicexp.models.encoder import Encoder
from wicexp.models.protocols import as_language_model
from wicexp.nn.batches import batches_by_length

log = logging.getLogger(__name__)

_CHARACTERS_PER_BLOCK = 1_000_000


def perplexities(encoder: Encoder, source: CorpusSource) -> dict[str, float]:
    """Return each perplexity that the encoder has on a corpus, and the numbers of tokens and of unknown tokens."""
    language_model = as_language_model(encoder)
    notes = Notes()
    notes.update(source.notes)
    summed_losses: dict[str, float] = defaultdict(float)
    prediction_counts: dict[str, int] = defaultdict(int)
    token_count = 0
    unknown_count = 0
    with tqdm(desc="Scoring", unit=" words", unit_scale=True, leave=False, disable=None) as bar:
        for examples in _batches(encoder, source, notes):
            losses = language_model.loss(examples)
            for name, (loss, prediction_count) in losses.items():
                summed_losses[name] += float(loss)
                prediction_counts[name] += prediction_count
            tokens = [token for example in examples for token in example]
            token_count += len(tokens)
            unknown_count += sum(not encoder.knows_token(token) for token in tokens)
            bar.update(len(tokens))
    if not token_count:
        raise source.empty_corpus_error(notes)
    for line in notes.lines():
        log.info(f"{source.location}: {line}")
    metrics = {}
    for name, summed_loss in summed_losses.items():
        mean_loss = summed_loss / prediction_counts[name]
        metrics[f"test/{name}"] = float(np.exp(mean_loss))
    return metrics | {"test/tokens": token_count, "test/unknown_tokens": unknown_count}


def _batches(encoder: Encoder, source: CorpusSource, notes: Notes) -> Iterator[list[list[str]]]:
    """Yield batches of examples, into which whole sentences are packed as in training."""
    for block in _tokenized_blocks(encoder, source, notes):
        if len(block.tokens) == 0:
            continue
        example_ends = pack(block.sentence_ends, block.document_ends, encoder.passage_length)
        # Each of the block's tokens is an index into the block's distinct words.
        words = np.array(block.words, object)[block.tokens]
        examples = np.split(words, example_ends[:-1])
        example_lengths = np.diff(example_ends, prepend=0)
        for indices in batches_by_length(example_lengths, BATCH_TOKENS):
            yield [examples[index].tolist() for index in indices]


def _tokenized_blocks(encoder: Encoder, source: CorpusSource, notes: Notes) -> Iterator[TokenBlock]:
    """Tokenize the corpus a block at a time. Penn Treebank's files are tokenized already."""
    if isinstance(encoder.tokenizer, PtbTokenizer) and all(ptb.is_prepared(path) for path in source.files):
        for path in source.files:
            yield ptb.read_block([path])
    else:
        maker = BlockMaker(encoder.tokenizer)
        for documents in _document_groups(source, notes):
            yield maker.make(documents, notes)


def _document_groups(source: CorpusSource, notes: Notes) -> Iterator[list[Document]]:
    """Yield the corpus's documents in groups of about `_CHARACTERS_PER_BLOCK` characters."""
    documents = []
    characters = 0
    for path in source.files:
        for document in read_documents(path, notes):
            documents.append(document)
            characters += len(document.text)
            if characters >= _CHARACTERS_PER_BLOCK:
                yield documents
                documents = []
                characters = 0
    yield documents
