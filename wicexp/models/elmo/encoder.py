"""A published ELMo model as an encoder. Unlike the original code, it carries no state from one batch to the next."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import override

from wicexp.components.extras import require_extra
from wicexp.data.paths import Paths, user_path
from wicexp.data.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.data.text.uses import Use
from wicexp.data.text.vocabulary import END, PAD, START
from wicexp.errors import WicexpError
from wicexp.models import weights as saved
from wicexp.models.elmo.files import PUBLISHED_MODELS, download_elmo, read_elmo, weights_in
from wicexp.models.elmo.network import PADDING, SENTENCE_END, SENTENCE_START, Elmo
from wicexp.models.elmo.shapes import checked_shape, shape_entry
from wicexp.models.encoder import AveragedVectors, Encoder, Vectors
from wicexp.models.protocols import Tunable
from wicexp.models.spans import target_tokens
from wicexp.models.states import STATES
from wicexp.models.target_rows import TargetRows
from wicexp.nn.batches import batches_by_length, make_batch
from wicexp.nn.devices import full_precision
from wicexp.nn.linears import FastLinears

_Spelling = Sequence[int]
"""A word's characters: its UTF-8 bytes, or a single special character such as `SENTENCE_START`."""

_BATCH_TOKENS = 4096
_BATCH_SENTENCES = 256
_WORDS_AT_ONCE = 256
_MAX_CACHED_NUMBERS = 30_000_000
_SPELLING_OF_SPECIAL_ID = {PAD: (PADDING,), START: (SENTENCE_START,), END: (SENTENCE_END,)}


class ElmoEncoder(Encoder):
    """An ELMo network as an encoder.

    The state `hidden` is the first LSTM layer at the word. `predictor` is the top layer just before the word, in each
    direction.
    """

    tokenizer = Tokenizer(lowercase=False)

    def __init__(self, network: Elmo, name: str = "ELMo") -> None:
        self.network = network.eval()
        self.name = name
        self.layers = network.shape.layers + 1
        self.state_widths = dict.fromkeys(STATES, 2 * network.shape.width)
        self._fast_linears = FastLinears()
        self._word_vector_cache: dict[_Spelling, Vectors] = {}

    @property
    @override
    def sense_inputs(self) -> list[list[str]]:
        return [[name] for name in self.layer_names[1:]]

    @cached_property
    @override
    def digest(self) -> str | None:
        digest = hashlib.sha256(str(shape_entry(self.network.shape)).encode())
        for weights in self.network.state_dict().values():
            digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    @classmethod
    def from_name(cls, argument: str, **options: Any) -> "ElmoEncoder":  # noqa: ANN401
        """Open `elmo:ARGUMENT`, which is a published model, or the path of a file of weights, a zip or a folder."""
        require_extra("elmo", "Reading ELMo's published weights")
        path: Path | None
        if argument in PUBLISHED_MODELS:
            offline = options.get("offline") or Paths.from_environment().offline
            path = download_elmo(argument, offline=offline)
        else:
            path = user_path(argument)
            if argument and path.is_dir():
                path = weights_in(path)
        if not (path and path.is_file()):
            raise WicexpError(f"elmo:{argument} is not valid: give {', '.join(PUBLISHED_MODELS)} or a file's path.")
        return cls(read_elmo(path).to(options.get("device", "cpu")))

    @override
    def to_folder(self, folder: Path) -> dict[str, Any]:
        """Write the weights, and return the shape as the entry for config.json."""
        saved.save_weights(folder / saved.WEIGHTS, self.network.state_dict())
        return {"shape": shape_entry(self.network.shape)}

    @classmethod
    @override
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "ElmoEncoder":
        """Open what `to_folder` wrote, on the device that the options name."""
        shape = checked_shape(config.get("shape"), folder / saved.CONFIG, "shape")
        with torch.device("meta"):
            network = Elmo(shape)
        saved.fill(network, folder / saved.WEIGHTS, saved.CONFIG)
        return cls(network.to(options["device"]))

    @override
    def tokenize_words(self, words: Sequence[str]) -> list[list[str]]:
        # ELMo encodes characters, so words are split only at whitespace.
        return [word.split() or [UNKNOWN_TOKEN] for word in words]

    @override
    def controls(self, seed: int) -> dict[str, Encoder]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            untrained = ElmoEncoder(Elmo(self.network.shape).to(self.network.device))
        bag_of_words = AveragedVectors(self.tokenizer, self.word_vectors, self.network.shape.width)
        return {"untrained": untrained, "word vectors": bag_of_words}

    def word_vectors(self, tokens: Sequence[str]) -> Vectors:
        """Return the character CNN's (tokens, width) vectors, which ignore the context."""
        embeddings, ids = self._embed_distinct(tokens)
        return embeddings[ids].cpu().numpy()

    @override
    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        lengths = np.array([len(sentence) for sentence in sentences], np.int64)
        embeddings, ids = self._embed_distinct(list(chain.from_iterable(sentences)))
        ids_by_sentence = np.split(ids, np.cumsum(lengths))
        for indices in batches_by_length(lengths, _BATCH_TOKENS, _BATCH_SENTENCES):
            batch_ids = np.concatenate([ids_by_sentence[index] for index in indices])
            with torch.no_grad(), full_precision(embeddings.device):
                encoded = self._run_lstms(batch_ids, lengths[indices], states, embeddings)
            ends = np.cumsum(lengths[indices])
            by_sentence = {state: np.split(vectors.cpu().numpy(), ends) for state, vectors in encoded.items()}
            for position, index in enumerate(indices.tolist()):
                # Copy the slice, since a view would keep the whole batch in memory.
                yield index, {state: vectors[position].copy() for state, vectors in by_sentence.items()}

    def tunable(self) -> Tunable:
        """Return the network with its LSTM layers ready for training. The character CNN stays frozen."""
        self.network.requires_grad_(requires_grad=False)
        self.network.layers.requires_grad_(requires_grad=True)
        self.digest = None
        return Tunable(self.network, "hidden", self._target_vectors, list(self.network.layers))

    def _target_vectors(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Tensor]:
        targets = TargetRows(target_tokens(self, uses))
        embeddings, ids = self._embed_distinct(list(chain.from_iterable(targets.sentences)))
        encoded = self._run_lstms(ids, targets.sizes, states, embeddings)
        return {state: targets.pool(vectors) for state, vectors in encoded.items()}

    def _run_lstms(
        self, ids: NDArray[np.int64], lengths: NDArray[np.int64], states: Sequence[str], embeddings: Tensor
    ) -> dict[str, Tensor]:
        """Return each state's (tokens, width) vectors for the concatenated ids of several sentences."""
        # The predictor state is taken before each word, so it does not need the LSTM step on a sentence's last word.
        can_skip_last_word = set(states) == {"predictor"} and len(ids) > 0
        batch = make_batch(ids, lengths, read_last=not can_skip_last_word)
        batch = batch.moved(lambda tensor: tensor.to(embeddings.device))
        return self.network(batch, states, embeddings)

    def _embed_distinct(self, tokens: Sequence[str]) -> tuple[Tensor, NDArray[np.int64]]:
        """Return an embedding matrix for these tokens, and the index of each token's row.

        The character CNN encodes each distinct word once. The first rows belong to the special ids.
        """
        row_of_spelling: dict[_Spelling, int] = {}
        for special_id, special_spelling in sorted(_SPELLING_OF_SPECIAL_ID.items()):
            row_of_spelling[special_spelling] = special_id
        # A spelling that is new gets the next free row.
        ids = [row_of_spelling.setdefault(token.encode(errors="ignore"), len(row_of_spelling)) for token in tokens]

        if len(self._word_vector_cache) * self.network.shape.width > _MAX_CACHED_NUMBERS:
            self._word_vector_cache = {}
        cache = self._word_vector_cache  # Another thread may replace the attribute meanwhile.
        unseen = sorted((spelling for spelling in row_of_spelling if spelling not in cache), key=len)
        with torch.no_grad(), full_precision(self.network.device), self._fast_linears:
            for start in range(0, len(unseen), _WORDS_AT_ONCE):
                spellings = unseen[start : start + _WORDS_AT_ONCE]
                vectors = self.network.word_vectors(spellings).cpu().numpy()
                cache.update(zip(spellings, vectors, strict=True))
        embeddings = np.stack([cache[spelling] for spelling in row_of_spelling])
        return torch.from_numpy(embeddings).to(self.network.device), np.array(ids, np.int64)
