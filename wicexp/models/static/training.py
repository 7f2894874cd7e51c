"""word2vec by gensim, on the same shards and under the same engine as a biLM."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wicexp.components.checks import require_memory
from wicexp.data.corpus.shards import Corpus
from wicexp.data.corpus.workers import usable_cores
from wicexp.data.text.vocabulary import UNK
from wicexp.models.custom.training import prepared_corpus
from wicexp.models.static.config import Word2VecConfig
from wicexp.models.static.encoder import StaticEncoder
from wicexp.nn.batches import known
from wicexp.results.records import Record
from wicexp.training.sampler import Order
from wicexp.training.steps import StepDataModule, StepModule
from wicexp.training.trainable import Training, TrainingContext


@dataclass
class WordBatch:
    examples: list[list[str]]
    step_tokens: int


class WordDataModule(StepDataModule):
    """A step has up to `batch_size` examples, so many that an epoch leaves out next to none."""

    def __init__(self, corpus: Corpus, batch_size: int, seed: int, weights: Mapping[str, float]) -> None:
        self._sources, shares = list(corpus.train.values()), [weights.get(name, 1) for name in corpus.train]
        examples = Order(self._sources, shares, 1, seed).examples_per_epoch
        super().__init__(self._sources, shares, examples // math.ceil(examples / batch_size), seed)
        self._words = np.array(corpus.vocabulary.tokens, object)

    def training_batches(self, step: int, rank: int) -> list[WordBatch]:
        rows = np.random.default_rng([self.seed, step]).permutation(self.order.examples(step)).tolist()
        examples = [self._words[known(self._sources[shard][at], len(self._words))].tolist() for shard, at, _ in rows]
        return [WordBatch(examples, sum(map(len, examples)))]

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch


class Word2Vec(StepModule):
    """Its two parameters share their memory with gensim, which updates them. The optimiser only carries the rate."""

    def __init__(self, corpus: Corpus, settings: Word2VecConfig, lr: float, seed: int, workers: int) -> None:
        import gensim.models

        super().__init__()
        logging.getLogger("gensim").setLevel(logging.ERROR)  # It warns of a rate that is set from outside.
        self._corpus, self._settings, self._lr, self._seed = corpus, settings, lr, seed
        self._gensim = model = gensim.models.Word2Vec(
            vector_size=settings.width,
            window=settings.window,
            sg=settings.objective == "skipgram",
            negative=settings.negatives,
            min_count=1,
            seed=seed,
            workers=workers,
        )
        counts = np.maximum(corpus.counts[UNK:], 1).tolist()
        model.build_vocab_from_freq(dict(zip(corpus.vocabulary.tokens[UNK:], counts, strict=True)))
        self.words = nn.Parameter(torch.from_numpy(model.wv.vectors))
        self.contexts = nn.Parameter(torch.from_numpy(model.syn1neg), requires_grad=False)

    def training_step(self, batch: WordBatch) -> Tensor:
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        self._gensim.random = np.random.RandomState([self._seed, self.global_step])
        self._gensim.train(
            batch.examples, total_examples=len(batch.examples), epochs=1, start_alpha=rate, end_alpha=rate
        )
        return torch.zeros((), requires_grad=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD([self.words], self._lr)

    def encoder(self) -> StaticEncoder:
        vocabulary = self._corpus.vocabulary
        vectors = np.zeros((len(vocabulary), self._settings.width), np.float32)
        vectors[UNK:] = self._gensim.wv[vocabulary.tokens[UNK:]]
        return StaticEncoder(
            vectors, vocabulary, self._corpus.tokenizer, random_unknowns=self._settings.random_unknowns
        )


class Word2VecTraining(Training):
    watched = "valid/perplexity"
    default_epochs = 5
    batches_in_a_check = 0

    def __init__(self, model: Word2VecConfig, context: TrainingContext, corpus: Corpus | None = None) -> None:
        self._model, self._context, self._corpus = model, context, corpus or prepared_corpus(context)
        require_memory(len(self._corpus.vocabulary) * model.width, "model.width")
        self.name, self.sources = model.name, list(self._corpus.train)
        self.data = WordDataModule(self._corpus, context.data.batch_size, context.seed, context.data.weights)
        self.fingerprints = {"the corpus": self._corpus.info["digest"]}

    def module(self) -> Word2Vec:
        workers = 1 if self._context.trainer.deterministic else usable_cores()
        return Word2Vec(self._corpus, self._model, self._context.optimizer.lr, self._context.seed, workers)

    def result(self, module: Any, metrics: dict[str, float]) -> tuple[StaticEncoder, Record]:
        return module.encoder(), Record("lm", {"objective": self._model.objective}, metrics)
