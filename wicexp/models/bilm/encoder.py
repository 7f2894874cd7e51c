"""A trained biLM as an encoder."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from typing_extensions import override

from wicexp.data.text.stored_forms import spell_tokenizer
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Use
from wicexp.data.text.vocabulary import UNK, Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.files import files_digest, typed
from wicexp.models import weights as saved
from wicexp.models.bilm.config import MIN_CHARACTERS
from wicexp.models.bilm.context import COMMON_WORDS, context_vectors
from wicexp.models.bilm.network import Architecture, BiLM, perplexity_name
from wicexp.models.encoder import AveragedVectors, Encoder, Vectors
from wicexp.models.protocols import Tunable
from wicexp.models.spans import target_tokens
from wicexp.models.states import MOST_LAYERS, STATES
from wicexp.models.target_rows import TargetRows
from wicexp.nn.batches import Batch, batches_by_length, make_batch, number_words
from wicexp.nn.devices import full_precision
from wicexp.nn.softmax import full_loss
from wicexp.similarity.combined import FIT

BATCH_TOKENS = 4096
_WORDS_IN_A_CNN_BATCH = 1024
_MARKER_COUNT = 2
"""Each training example has the markers <START> and <END>."""
_COMPUTED_FROM = {"expected": "predictor", "context": "layer0"}
"""The derived states, each with the state of the network that it is computed from."""


class BiLMEncoder(Encoder):
    """A biLM with its vocabulary and tokeniser.

    `max_length` is the maximum length of a training example, including <START> and <END>. Longer sentences are still
    encoded in one piece.
    """

    copied_files = (saved.CONFIG, saved.VOCABULARY, saved.WEIGHTS)
    """The files that go unchanged into the next model folder, so that `folder_digest` stays the same."""

    def __init__(self, network: BiLM, vocabulary: Vocabulary, tokenizer: Tokenizer, max_length: int) -> None:
        architecture = network.architecture
        self.network = network.eval()
        self.vocabulary = vocabulary
        self.tokenizer = tokenizer
        self.max_length = max_length
        self.passage_length = max_length - _MARKER_COUNT
        self.state_widths = dict.fromkeys(STATES, 2 * architecture.width)
        self.further_widths = {"expected": architecture.softmax_width, "context": architecture.width}
        self.layers = architecture.layers + 1

    @property
    @override
    def feature_states(self) -> list[str]:
        return ["expected", "context", FIT]

    @property
    @override
    def sense_inputs(self) -> list[list[str]]:
        lstm_layers = [[name] for name in self.layer_names[1:]]
        return [["predictor"], ["context"], *lstm_layers]

    @cached_property
    def digest(self) -> str | None:
        """A hash of the architecture, the tokeniser, the vocabulary, and all weights but the softmax's."""
        architecture = self.network.architecture.digest_text()
        header = f"({architecture}, {spell_tokenizer(self.tokenizer)}, {self.vocabulary.tokens!r})"
        digest = hashlib.sha256(header.encode())
        for name, weights in self.network.state_dict().items():
            if name not in ("softmax", "bias"):
                digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def folder_digest(self, folder: Path) -> str:
        """Hash the model's files. Stored runs identify a biLM by this hash."""
        return files_digest(folder / name for name in self.copied_files)

    @override
    def to_folder(self, folder: Path) -> dict[str, Any]:
        """Write the weights and the vocabulary, and return the entries for config.json."""
        saved.save_weights(folder / saved.WEIGHTS, self.network.state_dict())
        entries = {"architecture": self.network.architecture.to_stored(), "max_length": self.max_length}
        return entries | saved.save_words(folder, self.vocabulary, self.tokenizer)

    @staticmethod
    def check_config(config: dict[str, Any], path: Path) -> None:
        """Refuse values in config.json that `to_folder` cannot have written."""
        architecture = typed(config.get("architecture"), Architecture, path, "architecture")
        max_length = typed(config.get("max_length"), int, path, "max_length")
        sizes = [architecture.vocabulary_size, architecture.width, architecture.character_width]
        for convolution in architecture.filters:
            sizes += convolution
        checks = [
            ("objective", architecture.objective, architecture.objective in ("joint", "separate")),
            ("layers", architecture.layers, 0 < architecture.layers <= MOST_LAYERS),
            ("cells", architecture.cells, architecture.cells >= architecture.width),
            ("characters", architecture.characters, architecture.characters >= MIN_CHARACTERS),
            ("max_length", max_length, max_length > _MARKER_COUNT),
            ("architecture", config["architecture"], min(sizes) > 0 and architecture.dense >= 0),
        ]
        for key, value, is_valid in checks:
            if not is_valid:
                raise WicexpError(
                    f"{path} is damaged: its {key} cannot be {value!r:.200}. Copy the model folder again."
                )

    @classmethod
    @override
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "BiLMEncoder":
        """Open what `to_folder` wrote, on the device that the options name."""
        device = options["device"]
        with saved.damage_to(folder / saved.CONFIG):
            architecture = Architecture(**config["architecture"])
            if str(device).startswith("mps") and architecture.cells > architecture.width:
                raise WicexpError("Apple's GPUs cannot run this model's projected LSTMs. Use the device cpu.")
            with torch.device("meta"):
                network = BiLM(architecture)
            vocabulary, tokenizer = saved.load_words(folder, config, architecture.vocabulary_size)
            saved.fill(network, folder / saved.WEIGHTS, saved.CONFIG)
            return cls(network.to(device), vocabulary, tokenizer, config["max_length"])

    @override
    def knows_token(self, token: str) -> bool:
        return self.vocabulary.ids.get(token, UNK) != UNK

    @override
    def controls(self, seed: int) -> dict[str, Encoder]:
        architecture = self.network.architecture
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)  # Training with this seed starts from exactly these weights.
            untrained = BiLM(architecture).to(self.network.device)
        return {
            "untrained": BiLMEncoder(untrained, self.vocabulary, self.tokenizer, self.max_length),
            "word vectors": AveragedVectors(self.tokenizer, self.word_vectors, architecture.width),
        }

    def word_vectors(self, tokens: Sequence[str]) -> Vectors:
        """Return the (tokens, width) input vectors of the lowest LSTM, which do not depend on the context."""
        embedding, ids = self._embedding_for(tokens)
        return embedding[ids].cpu().numpy()

    @override
    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        sizes = np.array([len(sentence) for sentence in sentences], np.int64)
        embedding, ids = self._embedding_for([token for sentence in sentences for token in sentence])
        ids_by_sentence = np.split(ids, np.cumsum(sizes)[:-1])
        for indices in batches_by_length(sizes, BATCH_TOKENS):
            batch_ids = np.concatenate([ids_by_sentence[index] for index in indices.tolist()])
            batch_states = self._encode_batch(batch_ids, sizes[indices], embedding, states)
            start = 0
            for index in indices.tolist():
                end = start + len(sentences[index])
                encoded = {name: vectors[start:end].copy() for name, vectors in batch_states.items()}
                if "context" in encoded:
                    encoded["context"] = self._context_state(sentences[index], encoded["context"])
                yield index, encoded
                start = end

    def substitutes(self, use: Use) -> tuple[Sequence[str], Vectors]:
        """Return the vocabulary, and each word's probability in the place of the target word.

        Under the separate objective, the probabilities of the two directions are averaged.
        """
        words = list(use.words)
        words[use.focus] = "_"  # Replace the target word, which may have several tokens, with a single token.
        predictor = self.encode_uses([Use(tuple(words), use.focus)], ["predictor"])["predictor"]
        with torch.no_grad():
            weights, bias = self.network.tables.output
            inputs = self.network.softmax_inputs(torch.from_numpy(predictor).to(self.network.device))
            probabilities = functional.linear(inputs, weights, bias).softmax(1).mean(0)
        return self.vocabulary.tokens[UNK:], probabilities.cpu().numpy()

    def loss(self, examples: Sequence[Sequence[str]]) -> dict[str, tuple[float, int]]:
        """Return {metric name: (summed cross-entropy, number of predictions)}, for metrics such as `perplexity`."""
        network = self.network
        states = dict(self.encode_tokens(examples, ["predictor"]))
        predictor_by_example = [states[index]["predictor"] for index in range(len(examples))]
        predictor = torch.from_numpy(np.concatenate(predictor_by_example))
        ids = self.vocabulary.encode(word for words in examples for word in words)
        classes = torch.tensor(ids, device=network.device) - UNK
        with torch.no_grad(), full_precision(network.device):
            weights, bias = network.tables.output
            inputs = network.softmax_inputs(predictor.to(network.device))
            # The separate objective gives one tensor for each direction. The joint objective gives a single tensor.
            inputs_by_direction = inputs.unflatten(0, (len(ids), -1)).unbind(dim=1)
            losses = [float(full_loss(direction, classes, weights, bias)) for direction in inputs_by_direction]
        metric_name = perplexity_name(network.architecture.objective)
        sums = {metric_name: (sum(losses), len(losses) * len(ids))}
        if not network.is_joint:
            sums["perplexity_forward"] = (losses[0], len(ids))
        return sums

    def tunable(self) -> Tunable:
        """Return the network for fine-tuning, with all weights but the LSTMs frozen."""
        for name, weights in self.network.named_parameters():
            weights.requires_grad_(name.startswith("layers."))
        self.digest = None
        return Tunable(self.network, "predictor", self._target_vectors, list(self.network.layers))

    def _encode_batch(
        self, ids: NDArray[np.int64], sizes: NDArray[np.int64], embedding: Tensor, states: Sequence[str]
    ) -> dict[str, Vectors]:
        """Return the (words, width) vectors of a batch in each state.

        The entry `context` holds the `layer0` vectors, which the caller converts sentence by sentence.
        """
        sources = {state: _COMPUTED_FROM.get(state, state) for state in states}
        # Only the predictor state can do without the last step. A batch of empty sentences needs that step in any
        # case, since an LSTM cannot run for zero steps.
        needs_only_predictor = set(sources.values()) == {"predictor"}
        read_last = not needs_only_predictor or len(ids) == 0
        batch = self._make_batch(ids, sizes, read_last=read_last)
        vectors = {}
        with torch.no_grad(), full_precision(self.network.device):
            outputs = self.network(batch, list(sources.values()), embedding)
            for state, source in sources.items():
                output = self._expected_state(outputs[source]) if state == "expected" else outputs[source]
                vectors[state] = output.cpu().numpy()
        return vectors

    def _make_batch(self, ids: NDArray[np.int64], sizes: NDArray[np.int64], *, read_last: bool) -> Batch:
        device = self.network.device
        return make_batch(ids, sizes, read_last=read_last).moved(lambda tensor: tensor.to(device))

    def _expected_state(self, predictor: Tensor) -> Tensor:
        """Return the input of the softmax. Under the separate objective, the two directions' inputs are summed."""
        inputs = self.network.softmax_inputs(predictor)
        if self.network.is_joint:
            return inputs
        return inputs.unflatten(0, (len(predictor), 2)).sum(1)

    def _context_state(self, tokens: Sequence[str], layer0: Vectors) -> Vectors:
        """Compute the state `context` for one sentence from its `layer0` vectors."""
        # The vocabulary is sorted by frequency, so a word's id is its frequency rank.
        ranks = np.array(self.vocabulary.encode(tokens), np.int64)
        # With word embeddings, an unknown word gets no weight. With a character CNN, it counts as the rarest word.
        ranks[ranks == UNK] = 0 if self.network.cnn is None else len(self.vocabulary)
        word_vectors = layer0[:, : self.network.architecture.width]
        return context_vectors(word_vectors - self._mean_common_word, ranks)

    @cached_property
    def _mean_common_word(self) -> Vectors:
        return self.word_vectors(self.vocabulary.tokens[UNK : UNK + COMMON_WORDS]).mean(0)

    def _target_vectors(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Tensor]:
        """Return the target words' (uses, width) vectors in each state, with their gradients."""
        targets = TargetRows(target_tokens(self, uses))
        embedding, ids = self._embedding_for([token for tokens in targets.sentences for token in tokens])
        network_states = [state for state in states if state != "context"]
        outputs = {}
        if network_states:
            outputs = self.network(self._make_batch(ids, targets.sizes, read_last=True), network_states, embedding)
        if "context" in states:
            vectors_by_sentence = np.split(embedding[ids].cpu().numpy(), np.cumsum(targets.sizes)[:-1])
            contexts = [
                self._context_state(tokens, vectors)
                for tokens, vectors in zip(targets.sentences, vectors_by_sentence, strict=True)
            ]
            outputs["context"] = torch.from_numpy(np.concatenate(contexts)).to(embedding.device)
        return {state: targets.pool(outputs[state]) for state in states}

    def _embedding_for(self, tokens: Sequence[str]) -> tuple[Tensor, NDArray[np.int64]]:
        """Return a matrix of word vectors, and each token's row index. A CNN encodes each distinct word only once."""
        network = self.network
        if network.cnn is None:
            assert network.embedding is not None
            return network.embedding.detach(), np.array(self.vocabulary.encode(tokens), np.int64)
        words, ids = number_words(tokens)
        vectors = []
        with torch.no_grad(), full_precision(network.device):
            for start in range(0, len(words), _WORDS_IN_A_CNN_BATCH):
                spellings = network.architecture.spell(words[start : start + _WORDS_IN_A_CNN_BATCH])
                vectors.append(network.cnn(spellings.moved(lambda tensor: tensor.to(network.device))))
        return torch.cat(vectors), ids
