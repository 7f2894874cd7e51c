"""A trained biLM as an encoder."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from wicexp.config import STATES
from wicexp.data.batches import by_length, make_batch
from wicexp.encoders.average import AveragedVectors
from wicexp.encoders.base import Encoder, Vectors
from wicexp.nn.bilm import Batch, BiLM
from wicexp.text import Tokenizer
from wicexp.vocab import UNK, Vocabulary

BATCH_TOKENS = 4096


class BiLMEncoder(Encoder):
    """`max_length` is that of the training examples. Longer sentences are still read whole."""

    def __init__(self, network: BiLM, vocabulary: Vocabulary, tokenizer: Tokenizer, max_length: int) -> None:
        self.network, self.vocabulary, self.tokenizer = network.eval(), vocabulary, tokenizer
        self.max_length = max_length
        self.state_widths = dict.fromkeys(STATES, 2 * network.architecture.width)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.network.architecture, self.tokenizer, self.vocabulary.tokens)).encode())
        for name, weights in self.network.state_dict().items():
            if name not in ("softmax", "bias"):
                digest.update(weights.cpu().contiguous().numpy())
        return digest.hexdigest()

    def knows(self, word: str) -> bool:
        return UNK not in self.vocabulary.encode(self.pieces([word])[0])

    def controls(self, seed: int) -> dict[str, Encoder]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)  # The very weights that training with this seed starts from.
            network = BiLM(self.network.architecture).to(self.network.embedding.device)
        return {
            "untrained": BiLMEncoder(network, self.vocabulary, self.tokenizer, self.max_length),
            "word vectors": AveragedVectors(self.tokenizer, self.word_vectors, network.architecture.width),
        }

    def word_vectors(self, tokens: Sequence[str]) -> Vectors:
        return self.network.embedding.detach()[self.vocabulary.encode(tokens)].cpu().numpy()

    def batch(self, words: NDArray[np.int64], sizes: NDArray[np.int64], read_last: bool = False) -> Batch:
        return Batch(*(tensor.to(self.network.embedding.device) for tensor in make_batch(words, sizes, read_last)))

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        sizes = np.array([len(sentence) for sentence in sentences], np.int64)
        for indices in by_length(sizes, BATCH_TOKENS):
            words = np.array(self.vocabulary.encode(word for index in indices for word in sentences[index]), np.int64)
            batch = self.batch(words, sizes[indices], read_last="hidden" in states or not len(words))
            with torch.no_grad(), full_precision(batch.ids.device):
                joined = {name: rows.cpu().numpy() for name, rows in self.network(batch, states).items()}
            for index, end in zip(indices.tolist(), np.cumsum(sizes[indices]).tolist(), strict=True):
                yield index, {name: rows[end - sizes[index] : end].copy() for name, rows in joined.items()}


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Real fp32. By default cuDNN rounds to TF32, and a sentence's vectors would then vary with its batch."""
    without_tf32 = (
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if device.type == "cuda" else nullcontext()
    )
    with torch.autocast(device.type, enabled=False), without_tf32:
        yield
