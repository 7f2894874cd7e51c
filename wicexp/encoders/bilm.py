"""A trained biLM as an encoder."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from wicexp.config import STATES
from wicexp.data.batches import Batch, by_length, make_batch
from wicexp.encoders.base import Encoder, Vectors
from wicexp.nn.bilm import BiLM
from wicexp.text import Tokenizer
from wicexp.vocab import Vocabulary

BATCH_TOKENS = 4096


class BiLMEncoder(Encoder):
    """`max_length` is that of the training examples. Longer sentences are still read whole."""

    def __init__(self, network: BiLM, vocabulary: Vocabulary, tokenizer: Tokenizer, max_length: int) -> None:
        self.network, self.vocabulary, self.tokenizer = network.eval(), vocabulary, tokenizer
        self.max_length = max_length
        self.state_widths = dict.fromkeys(STATES, 2 * network.architecture.width)

    def batch(self, examples: Sequence[Sequence[int]]) -> Batch:
        device = self.network.embedding.weight.device
        return Batch(*(tensor.to(device) for tensor in make_batch(examples, len(self.vocabulary))))

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for indices in by_length(np.array([len(sentence) for sentence in sentences]), BATCH_TOKENS):
            ids, lengths, _ = self.batch([self.vocabulary.encode(sentences[index]) for index in indices])
            with torch.no_grad(), torch.autocast(ids.device.type, enabled=False):
                padded = {name: rows.cpu().numpy() for name, rows in self.network(ids, lengths, list(states)).items()}
            for row, index in enumerate(indices.tolist()):
                yield index, {name: rows[row, : len(sentences[index])].copy() for name, rows in padded.items()}
