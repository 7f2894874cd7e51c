"""The LightningDataModule of word2vec, which hands gensim the examples of a prepared corpus as words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from typing_extensions import override

from wicexp.data.corpus.shards import Corpus
from wicexp.nn.batches import clip_to_vocabulary
from wicexp.training.sampler import ExampleOrder
from wicexp.training.steps import StepDataModule


@dataclass
class WordBatch:
    """A step's examples as lists of words, and the total number of words."""

    examples: list[list[str]]
    step_tokens: int


class Word2VecDataModule(StepDataModule):
    """Batches of words for gensim. `batch_size` is lowered to divide an epoch evenly, so few examples are dropped."""

    def __init__(self, corpus: Corpus, batch_size: int, seed: int, weights: Mapping[str, float]) -> None:
        sources = list(corpus.train.values())
        source_weights = [weights.get(name, 1) for name in corpus.train]
        examples_per_epoch = ExampleOrder(sources, source_weights, batch_size=1, seed=seed).examples_per_epoch
        steps_per_epoch = math.ceil(examples_per_epoch / batch_size)
        even_batch_size = examples_per_epoch // steps_per_epoch
        super().__init__(sources, source_weights, even_batch_size, seed)
        self._sources = sources
        self._word_of_id = np.array(corpus.vocabulary.tokens, object)

    @override
    def training_batches(self, step: int, rank: int) -> list[WordBatch]:
        generator = np.random.default_rng([self.seed, step])
        shuffled = generator.permutation(self.order.examples(step))
        examples = []
        for source_number, index, _ in shuffled.tolist():
            ids = clip_to_vocabulary(self._sources[source_number][index], len(self._word_of_id))
            examples.append(self._word_of_id[ids].tolist())
        return [WordBatch(examples, step_tokens=sum(map(len, examples)))]

    @override
    def transfer_batch_to_device(self, batch: object, device: torch.device, dataloader_idx: int) -> object:
        return batch  # The batch holds text, not tensors.
