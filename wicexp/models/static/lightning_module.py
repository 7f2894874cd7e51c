"""The LightningModule that lets gensim train word2vec under wicexp's limits, schedule and checkpoints."""

import logging

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from wicexp.data.corpus.shards import Corpus
from wicexp.data.text.vocabulary import UNK
from wicexp.models.static.config import Word2VecConfig
from wicexp.models.static.datamodule import WordBatch
from wicexp.models.static.encoder import StaticEncoder
from wicexp.training.steps import StepModule


class Word2VecLightningModule(StepModule):
    """A wrapper whose two embedding matrices share their memory with gensim, which updates them.

    The PyTorch optimiser updates no weights, and exists only so that the scheduler can set the learning rate.
    """

    def __init__(self, corpus: Corpus, config: Word2VecConfig, lr: float, seed: int, workers: int) -> None:
        import gensim.models

        super().__init__()
        # Silence gensim's warning that the learning rate is set from outside.
        logging.getLogger("gensim").setLevel(logging.ERROR)
        self._corpus = corpus
        self._config = config
        self._lr = lr
        self._seed = seed
        self._gensim = gensim.models.Word2Vec(
            vector_size=config.width,
            window=config.window,
            sg=config.objective == "skipgram",
            negative=config.negatives,
            min_count=1,
            seed=seed,
            workers=workers,
        )
        # The ids before UNK are special tokens, which gensim does not need.
        counts = np.maximum(corpus.counts[UNK:], 1).tolist()
        count_by_token = dict(zip(corpus.vocabulary.tokens[UNK:], counts, strict=True))
        self._gensim.build_vocab_from_freq(count_by_token)
        self.words = nn.Parameter(torch.from_numpy(self._gensim.wv.vectors))
        self.contexts = nn.Parameter(torch.from_numpy(self._gensim.syn1neg), requires_grad=False)

    @override
    def training_step(self, batch: WordBatch) -> Tensor:
        lr = self.trainer.optimizers[0].param_groups[0]["lr"]
        self._gensim.random = np.random.RandomState([self._seed, self.global_step])
        self._gensim.train(batch.examples, total_examples=len(batch.examples), epochs=1, start_alpha=lr, end_alpha=lr)
        return torch.zeros((), requires_grad=True)  # Lightning needs a loss to take a step.

    @override
    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD([self.words], self._lr)

    def encoder(self) -> StaticEncoder:
        """Return a copy of the word vectors, in the order of the corpus's vocabulary."""
        vocabulary = self._corpus.vocabulary
        vectors = np.zeros((len(vocabulary), self._config.width), np.float32)
        vectors[UNK:] = self._gensim.wv[vocabulary.tokens[UNK:]]
        return StaticEncoder(vectors, vocabulary, self._corpus.tokenizer, random_unknowns=self._config.random_unknowns)
