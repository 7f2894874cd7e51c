"""A Hugging Face model as an encoder. A word's state is the mean of its subwords' states."""

import hashlib
import logging
import shutil
from collections.abc import Hashable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from typing_extensions import override

from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Use, sentence_key
from wicexp.errors import WicexpError
from wicexp.io.files import files_digest, typed
from wicexp.models import weights
from wicexp.models.encoder import AveragedVectors, Encoder, Vectors
from wicexp.models.hf.adapters import Adapters, join_adapters, merge_adapters
from wicexp.models.hf.batches import batch_indices, input_lengths, mean_over_subwords, pad_inputs
from wicexp.models.hf.inputs import MOST_SUBWORDS, Subwords, SubwordTokenizer
from wicexp.models.hf.int8 import quantise_linears
from wicexp.models.hf.layers import LayerReader
from wicexp.models.hf.loading import HubOptions, card_languages, load_masked_model, load_pretrained
from wicexp.models.hf.marking import Marking, find_marking
from wicexp.models.hf.masked_lm import MaskedLanguageModel
from wicexp.models.protocols import Tunable
from wicexp.models.spans import encoding_progress, spans_of
from wicexp.models.states import unique_states
from wicexp.nn.allocator import keep_freed_memory
from wicexp.nn.batches import batches_by_length, batches_of_equal_length
from wicexp.nn.devices import full_precision
from wicexp.nn.linears import FastLinears

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

log = logging.getLogger(__name__)

_GPU_BATCH_SUBWORDS = 2048
_CPU_BATCH_SUBWORDS = 768
_CPU_TUNING_BATCH_SUBWORDS = 384
_SENTENCES_AT_ONCE = 256
_WORD_CACHE_SIZE = 1 << 17
_UNUSED_WEIGHT_SUFFIXES = (".h5", ".msgpack", ".onnx", ".ot", ".pt", ".pth")
_SUBFOLDER = "hf"
"""The subfolder of a model folder that holds the Hugging Face files."""
_ADAPTERS_FILE = "adapters.safetensors"
_LEFT_TO_RIGHT = "left_to_right"
MARKED = "marked"
_SEPARATE_PASS_STATES = ("predictor", _LEFT_TO_RIGHT, MARKED)
"""The states that each need a separate forward pass: with a masked word, a single copy, or a marked word."""


class _DistinctTargets(NamedTuple):
    """Some uses, with each sentence and each of its target words listed once."""

    sentences: list[Subwords]
    word_indices: list[list[int]]
    """The indices of each sentence's target words, in increasing order."""
    rows: list[int]
    """For each use, the position of its target word in the concatenation of `word_indices`."""


def open_hf(
    name: str,
    revision: str | None = None,
    *,
    device: str = "cpu",
    offline: bool = False,
    precision: str = "32",
    may_read_twice: bool = True,
    marking: Marking | Literal["auto"] | None = "auto",
    adapters: Adapters | None = None,
) -> "HfEncoder":
    """Open a Hugging Face model by its name on the hub, or from a local folder.

    A left-to-right model is given two copies of each sentence, so that every word sees its right context. Pass
    `may_read_twice=False` for a model folder whose similarity was fitted on a single copy. A model folder also
    passes the `marking` and the `adapters` that it has stored.
    """
    if precision == "int8" and torch.device(device).type != "cpu":
        raise WicexpError("precision=int8 runs only on a CPU. Give the device cpu, or precision=bf16.")
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    network, tokenizer, hub_options = load_pretrained(name, revision, offline=offline, dtype=dtype)
    if marking == "auto":
        marking = find_marking(name, hub_options, tokenizer)
    encoder = HfEncoder(
        network.to(device), tokenizer, name, hub_options, may_read_twice=may_read_twice, marking=marking
    )
    encoder.is_offline = offline
    if adapters:
        encoder.adapt(adapters)
    if precision == "int8":
        encoder.quantise()
    if not (encoder.sees_ahead or encoder.subwords.reads_twice):
        log.warning(
            f"This model folder was fitted for a single reading by {name}, in which a word's vector ignores all that "
            f"follows the word. To have it read each sentence twice, fit it again from hf:{name}."
        )
    return encoder


class HfEncoder(Encoder):
    """A transformer from Hugging Face.

    `hidden` is the last layer. `predictor` is the last layer at one mask token in the place of the word.
    A left-to-right model is given the sentence twice, and the vectors come from the second copy. Such a model also has
    the state `left_to_right`, which is the last layer when the sentence is given only once.
    A model with a `marking`, such as XL-LEXEME, is read in the state `marked`, as it was trained.
    """

    reads_raw_text = True
    costly_states = ("predictor",)
    is_offline = False
    is_tuned = False
    """Whether fine-tuning may have changed the weights since they were loaded."""

    def __init__(
        self,
        network: "PreTrainedModel",
        tokenizer: "PreTrainedTokenizerBase",
        name: str,
        hub_options: HubOptions,
        untrained_seed: int | None = None,
        *,
        may_read_twice: bool = True,
        marking: Marking | None = None,
    ) -> None:
        """Wrap a network and its tokeniser. `untrained_seed` is set for a baseline with random weights."""
        self.name = name
        self._hub_options = hub_options
        self._untrained_seed = untrained_seed
        self._whole_model = network.eval()
        self.network = network.get_encoder() if network.config.is_encoder_decoder else network
        self.precision = "bf16" if network.dtype == torch.bfloat16 else "32"
        self._linears = FastLinears()
        self._layers_kept_in_fp32 = 0
        self._adapters: Adapters = {}

        self.tokenizer = Tokenizer(lowercase=False)
        self.subwords = SubwordTokenizer(tokenizer, _position_count(network))
        self._word_ids = lru_cache(_WORD_CACHE_SIZE)(self.subwords.word_ids)
        self._set_up_states()
        if may_read_twice and not self.sees_ahead:
            self.subwords.read_twice()
            self.further_widths = {**self.further_widths, _LEFT_TO_RIGHT: self.state_widths["hidden"]}
        self.marking = marking
        if marking:
            # The other states can still be asked for by name, but `state=all` leaves them out.
            self.further_widths = {**self.further_widths, **self.state_widths}
            self.state_widths = {MARKED: self.state_widths["hidden"]}
        self.passage_length = max(1, self.subwords.window_length // 2)

    def _set_up_states(self) -> None:
        """Set `layers`, the states' widths, and `sees_ahead`, which says whether a word sees the text to its right.

        To find these, encode the first word of two sentences that differ only in their second word.
        """
        sentences = self.subwords.tokenize([["a", "the"], ["a", "."]])
        first_input = next(self.subwords.windows(sentences[0], wanted=[0]))
        second_input = next(self.subwords.windows(sentences[1], wanted=[0]))
        try:
            with torch.no_grad():
                trial_ids, _ = pad_inputs([first_input], self.subwords.pad_id, self.network.device)
                self._layer_reader = LayerReader(self.network, trial_ids)
                first_layers = self._word_states([first_input])
                second_layers = self._word_states([second_input])
        except (ValueError, TypeError, AttributeError, IndexError) as error:
            raise WicexpError(f"{self.name} cannot encode text alone: {str(error).splitlines()[0]}") from error
        except RuntimeError as error:
            if self.precision != "bf16":
                raise
            raise WicexpError(f"{self.name} cannot run in bf16. Give precision=32.") from error

        ignores_the_ending = torch.allclose(first_layers[-1], second_layers[-1], rtol=1e-5, atol=1e-6)
        is_inconclusive = first_input.ids == second_input.ids  # Both endings may be unknown to the tokeniser.
        self.sees_ahead = is_inconclusive or not ignores_the_ending
        self.layers = len(first_layers)
        layer_widths = [vectors.shape[1] for vectors in first_layers]
        self.further_widths = dict(zip(self.layer_names, layer_widths, strict=True))
        last_layer_states = ["hidden"] if self.subwords.mask_id is None else ["predictor", "hidden"]
        self.state_widths = dict.fromkeys(last_layer_states, layer_widths[-1])
        # `state=all` skips layer0, which has no context, and the last layer, which is the same as `hidden`.
        for name in self.layer_names[1:-1]:
            self.state_widths[name] = self.further_widths[name]

    def adapt(self, adapters: Adapters) -> None:
        """Merge adapters into the weights. A model folder will hold them beside the name of the unchanged model."""
        merge_adapters(self.network, adapters)
        self._adapters = join_adapters(self._adapters, adapters)
        self._linears = FastLinears()  # Its kernels hold copies of the earlier weights.
        self.is_tuned = False
        vars(self).pop("digest", None)

    def quantise(self) -> None:
        """Switch the linear layers to int8, except for any that would move the vectors too far from fp32."""
        self._layers_kept_in_fp32 = quantise_linears(self._linears, self.subwords, self._word_states, self.name)
        self.precision = "int8" if self._linears.int8_layers else "32"

    def __setstate__(self, state: dict[str, object]) -> None:
        """Restore a pickled or copied encoder. Quantise it again, since the int8 kernels cannot be copied."""
        vars(self).update(state)
        if self.precision == "int8":
            self.quantise()

    # States and vocabulary.

    @property
    @override
    def layer_width(self) -> int:
        return self.further_widths["layer0"]

    @property
    @override
    def stacked_states(self) -> list[str]:
        return [name for name in self.layer_names if self.further_widths[name] == self.layer_width]

    @property
    def default_state(self) -> str:
        """The layer at two thirds of the depth. The top layers specialise in the pretraining task."""
        if self.marking:
            return MARKED
        block_count = self.layers - 1
        name = f"layer{round(2 * block_count / 3)}"
        return name if name in self.state_widths else "hidden"

    @property
    def sense_inputs(self) -> list[list[str]]:
        """The upper third of the layers, as one group that is averaged."""
        if self.marking:
            return [[MARKED]]
        block_count = self.layers - 1
        upper_count = max(1, block_count // 3)
        upper_layers = self.stacked_states[-upper_count:]
        group = ["hidden" if name == self.layer_names[-1] else name for name in upper_layers]
        return [group]

    @override
    def computed_with(self, states: Sequence[str]) -> list[str]:
        layer_indices = [self._layer_index(state) for state in states if state not in _SEPARATE_PASS_STATES]
        deepest = max(layer_indices, default=-1)
        layer_states = [state for state in self.state_widths if state not in _SEPARATE_PASS_STATES]
        on_the_way = [state for state in layer_states if self._layer_index(state) <= deepest]
        return unique_states([*states, *on_the_way])

    def _layer_index(self, state: str) -> int:
        """Return N for the state layerN, and the index of the last layer for any other state."""
        return self.layer_names.index(state) if state in self.layer_names else self.layers - 1

    @property
    def blocks(self) -> list[torch.nn.Module]:
        """The transformer's blocks, from the lowest up."""
        return self._layer_reader.blocks

    @cached_property
    def languages(self) -> Sequence[str] | None:
        """The languages that the model's card lists."""
        return card_languages(self.name, self.revision, is_offline=self.is_offline)

    def tokenize_words(self, words: Sequence[str]) -> list[list[str]]:
        """Keep each word whole, since the model's subword tokeniser will split it."""
        return [[word] for word in words]

    @override
    def knows_token(self, token: str) -> bool:
        return self.subwords.tokenizer.unk_token_id not in self._word_ids(token)

    @override
    def controls(self, seed: int) -> dict[str, Encoder]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            model_class = type(self._whole_model)
            network = model_class(self._whole_model.config).to(self.network.device, self.network.dtype)
        untrained = HfEncoder(
            network,
            self.subwords.tokenizer,
            self.name,
            self._hub_options,
            untrained_seed=seed,
            may_read_twice=self.subwords.reads_twice,
            marking=self.marking,
        )
        embeddings = self.network.get_input_embeddings().weight.detach().float().cpu().numpy()
        width = embeddings.shape[1]

        def word_vectors(tokens: Sequence[str]) -> Vectors:
            subword_means = [embeddings[self._word_ids(token)].mean(axis=0) for token in tokens]
            return np.array(subword_means).reshape(-1, width)

        return {"untrained": untrained, "word vectors": AveragedVectors(self.tokenizer, word_vectors, width)}

    # Encoding.

    @override
    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for first_index in range(0, len(sentences), _SENTENCES_AT_ONCE):
            chunk = sentences[first_index : first_index + _SENTENCES_AT_ONCE]
            every_word = [range(len(words)) for words in chunk]
            concatenated = self._encode_words(self.subwords.tokenize(chunk), every_word, states)
            for index, (start, end) in enumerate(spans_of(chunk), start=first_index):
                yield index, {state: vectors[start:end].copy() for state, vectors in concatenated.items()}

    @override
    def encode_uses(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        targets = self._distinct_targets(uses)
        concatenated = self._encode_words(targets.sentences, targets.word_indices, states)
        # Popping frees each state's array as soon as its rows are copied.
        return {state: concatenated.pop(state)[targets.rows] for state in states}

    def _distinct_targets(self, uses: Sequence[Use]) -> _DistinctTargets:
        """Deduplicate the uses' sentences and target words, so that each is encoded once."""
        sentence_indices: dict[Hashable, int] = {}
        sentences: list[Sequence[str]] = []
        positions = []  # The (sentence index, target word index) of each use.
        for use in uses:
            key = sentence_key(use.words)
            if key not in sentence_indices:
                sentence_indices[key] = len(sentences)
                sentences.append(use.words)
            positions.append((sentence_indices[key], use.focus))

        word_indices: list[list[int]] = [[] for _ in sentences]
        row_of_position = {}
        for row, (sentence_index, word_index) in enumerate(sorted(set(positions))):
            word_indices[sentence_index].append(word_index)
            row_of_position[sentence_index, word_index] = row
        rows = [row_of_position[position] for position in positions]
        return _DistinctTargets(self.subwords.tokenize(sentences), word_indices, rows)

    def _encode_words(
        self, sentences: list[Subwords], word_indices: Sequence[Sequence[int]], states: Sequence[str]
    ) -> dict[str, Vectors]:
        """Return the (words, width) vectors in each state, for the words in `word_indices` of all the sentences."""
        # All layers share one forward pass. Each of the other states needs a separate pass.
        layer_states = [state for state in states if state not in _SEPARATE_PASS_STATES]
        passes = [layer_states] if layer_states else []
        passes += [[state] for state in states if state in _SEPARATE_PASS_STATES]
        vectors: dict[str, Vectors] = {}
        for states_of_pass in passes:
            inputs = self._network_inputs(sentences, word_indices, states_of_pass[0])
            vectors |= self._encode_inputs(inputs, states_of_pass)
        return vectors

    def _network_inputs(
        self, sentences: list[Subwords], word_indices: Sequence[Sequence[int]], state: str
    ) -> list[Subwords]:
        """Build the network's inputs for a state. The inputs' spans mark the words in `word_indices`, in order."""
        inputs: list[Subwords] = []
        for sentence, indices in zip(sentences, word_indices, strict=True):
            if state == "predictor":
                inputs += [self.subwords.masked(sentence, index) for index in indices]
            elif state == MARKED and self.marking:
                inputs += [self.subwords.marked(sentence, index, self.marking) for index in indices]
            else:
                inputs += self.subwords.windows(sentence, indices, only_once=state == _LEFT_TO_RIGHT)
        return inputs

    def _encode_inputs(self, inputs: list[Subwords], states: list[str]) -> dict[str, Vectors]:
        """Run the inputs in batches, without gradients. Return the (words, width) vectors of all spans."""
        row_spans = spans_of([item.spans for item in inputs])
        rows_of_input = [range(start, end) for start, end in row_spans]
        word_count = sum(len(rows) for rows in rows_of_input)
        vectors = {state: np.empty((word_count, self.width(state)), np.float32) for state in states}
        layer_indices = [self._layer_index(state) for state in states]
        lengths = input_lengths(inputs)
        device = self.network.device
        is_cpu = device.type == "cpu"
        if is_cpu:
            # On a CPU, padding wastes time. Under bf16 and int8 it would also change the rounding.
            batches = batches_of_equal_length(lengths, _CPU_BATCH_SUBWORDS)
            has_several_batches = lengths.sum() > _CPU_BATCH_SUBWORDS
            if has_several_batches:
                keep_freed_memory()
        else:
            batches = batches_by_length(lengths, _GPU_BATCH_SUBWORDS)
        fast_linears = self._linears if is_cpu and not self.is_tuned else nullcontext()

        with encoding_progress(len(inputs)) as bar, torch.no_grad(), full_precision(device), fast_linears:
            for batch in batches:
                indices = batch.tolist()
                rows = [row for index in indices for row in rows_of_input[index]]
                batch_states = self._word_states([inputs[index] for index in indices], layer_indices)
                for state, batch_vectors in zip(states, batch_states, strict=True):
                    if not batch_vectors.isfinite().all():
                        raise WicexpError(f"{self.name} gives NaN or infinite numbers. Its weights may be damaged.")
                    vectors[state][rows] = batch_vectors.cpu().numpy()
                bar.update(len(indices))
        return vectors

    def _word_states(self, inputs: Sequence[Subwords], layer_indices: Sequence[int] | None = None) -> list[Tensor]:
        """Run one batch, and return a (words, width) tensor for each of `layer_indices` (default: every layer)."""
        ids, attention_mask = pad_inputs(inputs, self.subwords.pad_id, self.network.device)
        if layer_indices is None:
            layer_states = self._layer_reader.states(ids, attention_mask)
        else:
            computed = self._layer_reader.states(ids, attention_mask, last_layer=max(layer_indices))
            layer_states = [computed[index] for index in layer_indices]
        return mean_over_subwords(layer_states, inputs, ids.device)

    # Tuning.

    def tunable(self) -> Tunable:
        """Return the network for fine-tuning, with its embedding matrix frozen."""
        self.network.get_input_embeddings().requires_grad_(requires_grad=False)
        self.is_tuned = True
        self.digest = None
        return Tunable(self.network, MARKED if self.marking else "hidden", self._target_vectors, self.blocks)

    def _target_vectors(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Tensor]:
        """Return the target words' (uses, width) vectors in each state, with their gradients."""
        needs_several_passes = len(states) > 1 and any(state in _SEPARATE_PASS_STATES for state in states)
        if needs_several_passes:
            return {state: self._target_vectors(uses, [state])[state] for state in states}
        targets = self._distinct_targets(uses)
        inputs = self._network_inputs(targets.sentences, targets.word_indices, states[0])
        # On a CPU, padding costs more than small batches do.
        is_cpu = self.network.device.type == "cpu"
        batches = batch_indices(inputs, _CPU_TUNING_BATCH_SUBWORDS if is_cpu else _GPU_BATCH_SUBWORDS)
        layer_indices = [self._layer_index(state) for state in states]
        # In bf16 on a CPU, the backward pass of fused attention would take a third of the step.
        attention_kernel = sdpa_kernel(SDPBackend.MATH) if torch.is_autocast_enabled("cpu") else nullcontext()
        by_batch = []
        with attention_kernel:
            for batch in batches:
                batch_inputs = [inputs[index] for index in batch]
                by_batch.append(self._word_states(batch_inputs, layer_indices))

        # Batching has shuffled the inputs. Sorting the words by their input's index puts them back in order.
        input_order = np.concatenate(batches)
        input_of_word = np.repeat(input_order, [len(inputs[index].spans) for index in input_order])
        rows = np.argsort(input_of_word, kind="stable")[targets.rows]
        vectors = {}
        for position, state in enumerate(states):
            vectors[state] = torch.cat([batch_states[position] for batch_states in by_batch])[rows]
        return vectors

    # Predicting words.

    def substitutes(self, use: Use) -> tuple[Sequence[str], Vectors]:
        """Return the vocabulary, and each entry's probability at one mask token in the place of the target word."""
        return self._language_model.substitutes(use)

    def loss(self, examples: Sequence[Sequence[str]]) -> dict[str, tuple[float, int]]:
        """Mask each subword in turn, and return the summed cross-entropy and the number of subwords."""
        return {"pseudo_perplexity": self._language_model.loss(examples)}

    @cached_property
    def _language_model(self) -> MaskedLanguageModel:
        has_mask = self.subwords.mask_id is not None
        network = load_masked_model(self.name, self._hub_options) if has_mask else None
        if network is None:
            raise WicexpError(f"{self.name} has no masked language model's head, so it cannot predict words.")
        return MaskedLanguageModel(network.to(self.network.device), self.subwords)

    # Saving and loading.

    @property
    def revision(self) -> str | None:
        """The model's commit on the hub, or None for a local folder."""
        return self._hub_options.get("revision")

    def _local_files(self) -> list[Path]:
        """List the files of a local model, except hidden files and weights in other libraries' formats."""
        paths = sorted(path for path in Path(self.name).iterdir() if path.is_file())
        return [path for path in paths if not path.name.startswith(".") and path.suffix not in _UNUSED_WEIGHT_SUFFIXES]

    @cached_property
    def digest(self) -> str | None:
        """A hash of the model's hub commit or local files, and of the settings that affect the vectors."""
        content = f"{self.revision or files_digest(self._local_files())} {self._untrained_seed}"
        if self.precision != "32":
            content += f" {self.precision}"
        if self.precision == "int8" and self._layers_kept_in_fp32:
            content += f" but for {self._layers_kept_in_fp32} layers"
        if self.subwords.reads_twice:
            content += " twice"
        if self.marking:
            content += f" marked {self.marking.max_length} {self.marking.pooling}"
        digest = hashlib.sha256(content.encode())
        for name in sorted(self._adapters):
            digest.update(self._adapters[name].numpy().tobytes())
        return digest.hexdigest()

    @classmethod
    def from_name(cls, argument: str, **options: Any) -> "HfEncoder":  # noqa: ANN401
        """Open hf:NAME or hf:NAME@REVISION."""
        name, _, revision = argument.partition("@")
        return open_hf(name, revision or None, **options)

    @override
    def to_folder(self, folder: Path) -> dict[str, Any]:
        """Write a tuned or local model into a model folder. For a hub model, record only its name and revision."""
        subfolder = folder / _SUBFOLDER
        if self.is_tuned:
            with weights.writing(subfolder):
                self._whole_model.save_pretrained(subfolder)
                self.subwords.tokenizer.save_pretrained(subfolder)
            name = _SUBFOLDER
        elif self.revision:
            name = self.name
        else:
            self._copy_local_files(subfolder)
            name = Path(self.name).resolve().name
        entries: dict[str, Any] = {
            "name": name,
            "revision": None if self.is_tuned else self.revision,
            "languages": self.languages,
            "reads_twice": self.subwords.reads_twice,
        }
        if self.marking:
            entries["marking"] = asdict(self.marking)
        if self._adapters and not self.is_tuned:  # The weights of a tuned model include its adapters.
            weights.save_weights(folder / _ADAPTERS_FILE, self._adapters)
            entries["has_adapters"] = True
        return entries

    def _copy_local_files(self, subfolder: Path) -> None:
        """Copy a local model's files. Use hard links if the source is itself in a model folder."""
        subfolder.mkdir()
        # Files outside a model folder get no hard link, since training may later write over them in place.
        is_in_model_folder = Path(self.name).name == _SUBFOLDER
        link_or_copy = weights.link if is_in_model_folder else shutil.copyfile
        for path in self._local_files():
            link_or_copy(path, subfolder / path.name)

    @classmethod
    @override
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "HfEncoder":
        """Open what `to_folder` wrote. A folder without the entry `reads_twice` was fitted on one copy."""
        path = folder / weights.CONFIG
        with weights.damage_to(path):
            revision = config["revision"]
            name = config["name"] if revision else str(folder / _SUBFOLDER)
        if not revision and not Path(name).is_dir():
            raise WicexpError(f"{name} is missing. {weights.COPY_AGAIN}")
        reads_twice = typed(config.get("reads_twice", False), bool, path, "reads_twice")
        marking = typed(config["marking"], Marking, path, "marking") if "marking" in config else None
        adapters = weights.read_tensors(folder / _ADAPTERS_FILE) if config.get("has_adapters") else None
        encoder = open_hf(name, revision, **options, may_read_twice=reads_twice, marking=marking, adapters=adapters)
        if config.get("languages"):
            encoder.languages = typed(config["languages"], list[str], path, "languages")
        return encoder


def _position_count(network: "PreTrainedModel") -> int:
    """Return the network's maximum input length, or `MOST_SUBWORDS` if it has none."""
    # A network with relative positions may report None, 0 or -1.
    positions = getattr(network.config.get_text_config(), "max_position_embeddings", None)
    return positions if positions and positions > 0 else MOST_SUBWORDS
