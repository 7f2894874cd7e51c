"""Prepare a run's corpus, and describe training on it to the engine."""

import logging

from wicexp.data.corpus.prepare import prepare
from wicexp.data.corpus.shards import Corpus
from wicexp.data.corpus.sources import find_sources
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.models.pretraining.datamodule import CorpusDataModule
from wicexp.training.trainable import Training, TrainingContext

log = logging.getLogger(__name__)

_BATCHES_IN_A_CHECK = 4
"""The number of batches in each validation during training."""


def prepare_run_corpus(context: TrainingContext, words: tuple[Vocabulary, Tokenizer] | None = None) -> Corpus:
    """Prepare the corpus that the settings in `data` name.

    `words` is the vocabulary and the tokeniser of a model that the run starts from. By default, both are built anew.
    """
    sources = find_sources(context.data, context.paths)
    corpus = prepare(sources, context.data, context.paths.cache_folder, words)
    log.info(corpus.summary())
    return corpus


class CorpusTraining(Training):
    """A training on the batches of `CorpusDataModule`. A subclass supplies the LightningModule."""

    data: CorpusDataModule

    def __init__(self, name: str, corpus: Corpus, context: TrainingContext) -> None:
        self.name = name
        self.corpus = corpus
        self.sources = list(corpus.train)
        self.data = CorpusDataModule(corpus, context.data.batch_size, context.seed, context.data.weights)
        self.fingerprints = {"the corpus": corpus.info["digest"]}
        has_validation_text = any(len(shard) for shard in corpus.valid.values())
        self.batches_in_a_check = _BATCHES_IN_A_CHECK if has_validation_text else 0
