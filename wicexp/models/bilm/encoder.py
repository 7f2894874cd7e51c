"""A trained biLM as an encoder."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Use
from wicexp.data.text.vocabulary import UNK, Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.files import typed
from wicexp.models import weights as saved
from wicexp.models.bag_of_words import AveragedVectors
from wicexp.models.bilm.context import COMMON_WORDS, context_vectors
from wicexp.models.bilm.network import Architecture, BiLM, perplexity_name
from wicexp.models.encoder import Encoder, Tunable, Vectors
from wicexp.models.states import MOST_LAYERS, STATES
from wicexp.models.target_rows import FocusRows
from wicexp.nn.batches import Batch, by_length, make_batch, number_words
from wicexp.nn.devices import full_precision
from wicexp.nn.softmax import full_loss
from wicexp.similarity.combined import FIT

BATCH_TOKENS = 4096
_WORDS_AT_ONCE = 1024


class BiLMEncoder(Encoder):
    """`max_length` is that of the training examples. Longer sentences are still read whole."""

    def __init__(self, network: BiLM, vocabulary: Vocabulary, tokenizer: Tokenizer, max_length: int) -> None:
        self.network, self.vocabulary, self.tokenizer = network.eval(), vocabulary, tokenizer
        self.max_length, self.passage_length = max_length, max_length - 2
        self.state_widths = dict.fromkeys(STATES, 2 * network.architecture.width)
        self.further_widths = {"expected": network.architecture.softmax_width, "context": network.architecture.width}
        self.layers = network.architecture.layers + 1

    @property
    def clues(self) -> list[str]:
        return ["expected", "context", FIT]

    @property
    def sense_inputs(self) -> list[list[str]]:
        return [["predictor"], ["context"], *([name] for name in self.layer_names[1:])]

    @cached_property
    def digest(self) -> str | None:
        digest = hashlib.sha256(repr((self.network.architecture, self.tokenizer, self.vocabulary.tokens)).encode())
        for name, weights in self.network.state_dict().items():
            if name not in ("softmax", "bias"):
                digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def to_folder(self, folder: Path) -> dict[str, Any]:
        saved.save_weights(folder / saved.WEIGHTS, self.network.state_dict())
        shape = {"architecture": asdict(self.network.architecture), "max_length": self.max_length}
        return shape | saved.save_words(folder, self.vocabulary, self.tokenizer)

    @staticmethod
    def check_config(config: dict[str, Any], path: Path) -> None:
        shape = typed(config.get("architecture"), Architecture, path, "architecture")
        sizes = [shape.vocabulary_size, shape.width, shape.character_width, *chain(*shape.filters)]
        are_sound = {
            "objective": shape.objective in ("joint", "separate"),
            "layers": 0 < shape.layers <= MOST_LAYERS,
            "cells": shape.cells >= shape.width,
            "characters": shape.characters >= 4,
            "max_length": typed(config.get("max_length"), int, path, "max_length") >= 3,
            "architecture": min(sizes) > 0 and shape.dense >= 0,
        }
        for key in (key for key, is_sound in are_sound.items() if not is_sound):
            value = config.get(key, getattr(shape, key, None))
            raise WicexpError(f"{path} is damaged: its {key} cannot be {value!r:.200}. Copy the model folder again.")

    @classmethod
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "BiLMEncoder":
        with saved.damage_to(folder / saved.CONFIG):
            shape = Architecture(**config["architecture"])
            if str(options["device"]).startswith("mps") and shape.cells > shape.width:
                raise WicexpError("Apple's GPUs cannot run this model's projected LSTMs. Use the device cpu.")
            with torch.device("meta"):
                network = BiLM(shape)
            words = saved.load_words(folder, config, network.architecture.vocabulary_size)
            saved.fill(network, folder / saved.WEIGHTS, saved.CONFIG)
            return cls(network.to(options["device"]), *words, config["max_length"])

    def knows_token(self, token: str) -> bool:
        return self.vocabulary.ids.get(token, UNK) != UNK

    def controls(self, seed: int) -> dict[str, Encoder]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)  # The very weights that training with this seed starts from.
            network = BiLM(self.network.architecture).to(self.network.device)
        return {
            "untrained": BiLMEncoder(network, self.vocabulary, self.tokenizer, self.max_length),
            "word vectors": AveragedVectors(self.tokenizer, self.word_vectors, network.architecture.width),
        }

    def word_vectors(self, tokens: Sequence[str]) -> Vectors:
        table, ids = self._table(tokens)
        return table[ids].cpu().numpy()

    def batch(self, words: NDArray[np.int64], sizes: NDArray[np.int64], *, read_last: bool = False) -> Batch:
        return make_batch(words, sizes, read_last).moved(lambda tensor: tensor.to(self.network.device))

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        sizes = np.array([len(sentence) for sentence in sentences], np.int64)
        table, ids = self._table([word for sentence in sentences for word in sentence])
        ends = np.cumsum(sizes).tolist()
        read = ["predictor" if state == "expected" else "layer0" if state == "context" else state for state in states]
        for indices in by_length(sizes, BATCH_TOKENS):
            words = np.concatenate([ids[ends[index] - sizes[index] : ends[index]] for index in indices.tolist()])
            batch = self.batch(words, sizes[indices], read_last=set(read) != {"predictor"} or not len(words))
            with torch.no_grad(), full_precision(batch.ids.device):
                found = self.network(batch, read, table)
                found |= {"expected": self._expected(found["predictor"])} if "expected" in states else {}
                joined = {
                    name: found.get(name, found[source]).cpu().numpy()
                    for name, source in zip(states, read, strict=True)
                }
            for index, end in zip(indices.tolist(), np.cumsum(sizes[indices]).tolist(), strict=True):
                encoded = {name: rows[end - sizes[index] : end].copy() for name, rows in joined.items()}
                if "context" in encoded:
                    encoded["context"] = self._context(sentences[index], encoded["context"])
                yield index, encoded

    def _expected(self, predictor: Tensor) -> Tensor:
        """What the softmax reads. Where the directions predict apart, the sum of the two."""
        inputs = self.network.softmax_inputs(predictor)
        return inputs if self.network.is_joint else inputs.unflatten(0, (len(predictor), 2)).sum(1)

    def _context(self, tokens: Sequence[str], layer0: Vectors) -> Vectors:
        ranks = np.array(self.vocabulary.encode(tokens), np.int64)
        # An unknown word tells nothing, unless the network reads its spelling.
        ranks[ranks == UNK] = 0 if self.network.cnn is None else len(self.vocabulary)
        return context_vectors(layer0[:, : len(self._usual_word)] - self._usual_word, ranks)

    @cached_property
    def _usual_word(self) -> Vectors:
        return self.word_vectors(self.vocabulary.tokens[UNK : UNK + COMMON_WORDS]).mean(0)

    def substitutes(self, use: Use) -> tuple[Sequence[str], Vectors]:
        """Under the separate objective, the mean of the two directions' probabilities."""
        words = (*use.words[: use.focus], "_", *use.words[use.focus + 1 :])  # One token, whatever the word has.
        state = self.encode_uses([Use(words, use.focus)], ["predictor"])["predictor"]
        with torch.no_grad():
            weights, bias = self.network.tables.output
            inputs = self.network.softmax_inputs(torch.from_numpy(state).to(self.network.device))
            probabilities = torch.nn.functional.linear(inputs, weights, bias).softmax(1).mean(0)
        return self.vocabulary.tokens[UNK:], probabilities.cpu().numpy()

    def loss(self, examples: Sequence[Sequence[str]]) -> dict[str, tuple[float, int]]:
        network = self.network
        states = dict(self.encode_tokens(examples, ["predictor"]))
        joined = torch.from_numpy(np.concatenate([states[at]["predictor"] for at in range(len(examples))]))
        classes = torch.tensor(self.vocabulary.encode(word for words in examples for word in words)) - UNK
        with torch.no_grad(), full_precision(network.device):
            sides = network.softmax_inputs(joined.to(network.device)).unflatten(0, (len(classes), -1)).unbind(1)
            losses = [float(full_loss(side, classes.to(network.device), *network.tables.output)) for side in sides]
        sums = {perplexity_name(network.architecture.objective): (sum(losses), len(losses) * len(classes))}
        return sums if network.is_joint else sums | {"perplexity_forward": (losses[0], len(classes))}

    def tunable(self) -> Tunable:
        for name, weights in self.network.named_parameters():
            weights.requires_grad_(name.startswith("layers."))
        self.digest = None
        return Tunable.of(self.network, "predictor", self._focus_states, self.network.layers)

    def _focus_states(self, uses: Sequence[Use], states: Sequence[str]) -> list[Tensor]:
        focus = FocusRows(self.focus_tokens(uses))
        table, ids = self._table([token for tokens in focus.sentences for token in tokens])
        read = [state for state in states if state != "context"]
        found = self.network(self.batch(ids, focus.sizes, read_last=True), read, table) if read else {}
        if "context" in states:
            vectors = np.split(table[ids].cpu().numpy(), np.cumsum(focus.sizes)[:-1])
            contexts = np.concatenate(list(map(self._context, focus.sentences, vectors)))
            found["context"] = torch.from_numpy(contexts).to(table.device)
        return [focus.pooled(found[state]) for state in states]

    def _table(self, tokens: Sequence[str]) -> tuple[Tensor, NDArray[np.int64]]:
        """Word vectors, and each token's row there. The character CNN reads each distinct word once."""
        network = self.network
        if network.cnn is None:
            assert network.embedding is not None
            return network.embedding.detach(), np.array(self.vocabulary.encode(tokens), np.int64)
        words, ids = number_words(tokens)
        chunks = (words[at : at + _WORDS_AT_ONCE] for at in range(0, len(words), _WORDS_AT_ONCE))
        spellings = (
            network.architecture.spell(chunk).moved(lambda tensor: tensor.to(network.device)) for chunk in chunks
        )
        with torch.no_grad(), full_precision(network.device):
            return torch.cat([network.cnn(spelling) for spelling in spellings]), ids
