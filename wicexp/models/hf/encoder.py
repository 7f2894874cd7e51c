"""A Hugging Face model as an encoder. A word's state is the mean of its pieces'."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Use, sentence_key
from wicexp.errors import WicexpError
from wicexp.io.files import files_digest, typed
from wicexp.models import weights as saved
from wicexp.models.bag_of_words import AveragedVectors
from wicexp.models.encoder import Encoder, Tunable, Vectors
from wicexp.models.hf.inputs import MOST_PIECES, PieceCutter, Pieces
from wicexp.models.hf.layers import Layers
from wicexp.models.hf.loading import card_languages, load_masked_model, load_pretrained
from wicexp.models.spans import encoding_progress
from wicexp.nn.allocator import keep_freed_memory
from wicexp.nn.batches import by_length, of_equal_length
from wicexp.nn.devices import full_precision
from wicexp.nn.linears import FastLinears

log = logging.getLogger(__name__)

_BATCH_PIECES = 2048
_CPU_BATCH_PIECES = 768
_PREDICTING_BATCH_PIECES = 512
_TUNING_PIECES = 384
_SENTENCES_AT_ONCE = 256
_OTHER_WEIGHTS = (".h5", ".msgpack", ".onnx", ".ot", ".pt", ".pth")
_FOLDER = "hf"
_PROBE = (
    "In 1908 , the old bank on the river Thames raised its rates by 3 % , and nobody knew why . "
    "She said : I would not have played that part for all the money in the world ! Light travels fast ."
)
"""It fixes the scales of int8, so any change to it changes those vectors."""
_CHECK = (
    "The judge dismissed the case after two witnesses , both from Leeds , failed to appear . Water boils at 100 "
    "degrees . Could you hold the line while I look for his file ? A grey seal swam past the rocks and dived ."
)
"""On this text, int8 is compared with fp32."""
_LEAST_AGREEMENT = 0.99
"""The mean cosine of a word's int8 and fp32 vectors, in the layer where it is lowest."""
_ONE_PASS = "left_to_right"
_OWN_PASS = ("predictor", _ONE_PASS)
"""The states that need another input than the layers do."""


def open_hf(
    name: str,
    revision: str | None = None,
    device: str = "cpu",
    offline: bool = False,
    precision: str = "32",
    *,
    may_read_twice: bool = True,
) -> "HfEncoder":
    """A left-to-right model reads each sentence twice, unless what was fitted for it rests on a single reading."""
    if precision == "int8" and torch.device(device).type != "cpu":
        raise WicexpError("precision=int8 runs only on a CPU. Give the device cpu, or precision=bf16.")
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    network, tokenizer, options = load_pretrained(name, revision, offline=offline, dtype=dtype)
    encoder = HfEncoder(network.to(device), tokenizer, name, options, may_read_twice=may_read_twice)
    encoder.is_offline = offline
    if precision == "int8":
        encoder.quantise()
    if not (encoder.sees_ahead or encoder.cutter.reads_twice):
        log.warning(
            f"This model folder was fitted for a single reading by {name}, in which a word's vector ignores all that "
            f"follows the word. To have it read each sentence twice, fit it again from hf:{name}."
        )
    return encoder


class HfEncoder(Encoder):
    """`hidden` is the last layer. `predictor` is the last layer at one mask token in the place of the word.

    A left-to-right model is read at the second of two copies of the sentence. Its state `left_to_right` is the last
    layer after a single copy.
    """

    reads_raw_text = True
    costly_states = ("predictor",)
    is_offline = False
    is_tuned = False
    """Whether its weights are no longer those of its files."""

    def __init__(
        self,
        network: Any,
        splitter: Any,
        name: str,
        options: dict[str, Any],
        seed: int | None = None,
        *,
        may_read_twice: bool = True,
    ) -> None:
        """`splitter` is the model's tokeniser. A `seed` marks the network as untrained."""
        self._whole = network.eval()
        self.network = network.get_encoder() if network.config.is_encoder_decoder else network
        self.name, self._options, self._seed = name, options, seed
        self.precision = "bf16" if network.dtype == torch.bfloat16 else "32"
        positions = max(getattr(network.config.get_text_config(), "max_position_embeddings", 0) or 0, 0)
        self.tokenizer, self.cutter = Tokenizer(lowercase=False), PieceCutter(splitter, positions or MOST_PIECES)
        self._word_pieces = lru_cache(1 << 17)(self.cutter.word)
        self._linears = FastLinears()
        self._layers_kept_in_fp32 = 0
        self._measure()
        if may_read_twice and not self.sees_ahead:
            self.cutter.read_twice()
            self.further_widths = {**self.further_widths, _ONE_PASS: self.state_widths["hidden"]}
        self.passage_length = max(1, self.cutter.room // 2)

    def quantise(self) -> None:
        """From now on, encode with int8 products, in as many layers as leave the vectors close to those of fp32."""
        probe, check = self.cutter.cut([_PROBE.split(), _CHECK.split()])
        check_inputs = [next(self.cutter.windows(check, range(len(check.spans))))]
        with torch.no_grad():
            exact = self.word_states(check_inputs, None)

        def disagreement() -> float:
            rounded = self.word_states(check_inputs, None)
            cosines = [torch.cosine_similarity(*states).mean() for states in zip(rounded, exact, strict=True)]
            return 1 - float(min(cosines))

        self._linears.quantise(lambda: self.word_states([next(self.cutter.windows(probe, [0]))], None))
        total = self._linears.int8_layers
        self._linears.keep_accurate(disagreement, 1 - _LEAST_AGREEMENT)
        self._layers_kept_in_fp32 = total - self._linears.int8_layers
        self.precision = "int8" if self._linears.int8_layers else "32"
        if not self._linears.int8_layers:
            log.warning(f"precision=int8 has no effect on {self.name}: none of its layers can run in int8.")
        elif self._layers_kept_in_fp32:
            kept = f"{self._layers_kept_in_fp32} of the {total} linear layers of {self.name}"
            log.info(f"{kept} stay in fp32, since int8 would change its vectors too much.")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.precision == "int8":
            self.quantise()

    def _measure(self) -> None:
        """Two sentences that end differently show the layers' widths, and whether a word sees what follows it."""
        sentences = self.cutter.cut([["a", "the"], ["a", "."]])
        inputs = [next(self.cutter.windows(sentence, [0])) for sentence in sentences]
        try:
            with torch.no_grad():
                self._layers = Layers(self.network, self._padded(inputs[:1])[0])
                first, second = (self.word_states([item], None) for item in inputs)
        except (ValueError, TypeError, AttributeError, IndexError) as error:
            raise WicexpError(f"{self.name} cannot encode text alone: {str(error).splitlines()[0]}") from error
        except RuntimeError as error:
            if self.precision != "bf16":
                raise
            raise WicexpError(f"{self.name} cannot run in bf16. Give precision=32.") from error
        self.layers = len(first)
        self.sees_ahead = not torch.allclose(first[-1], second[-1], 1e-5, 1e-6) or inputs[0].ids == inputs[1].ids
        self.further_widths = {name: state.shape[1] for name, state in zip(self.layer_names, first, strict=True)}
        last = dict.fromkeys(["predictor"] * (self.cutter.mask is not None) + ["hidden"], first[-1].shape[1])
        self.state_widths = last | {name: self.further_widths[name] for name in self.layer_names[1:-1]}

    @property
    def layer_width(self) -> int:
        return self.further_widths["layer0"]

    @property
    def stacked_states(self) -> list[str]:
        return [name for name in self.layer_names if self.further_widths[name] == self.layer_width]

    @property
    def default_state(self) -> str:
        """The layer at two thirds of the depth. The last ones serve the pretraining task more than word meaning."""
        name = f"layer{round(2 * (self.layers - 1) / 3)}"
        return name if name in self.state_widths else "hidden"

    @cached_property
    def languages(self) -> Sequence[str] | None:
        return card_languages(self.name, self.revision, is_offline=self.is_offline)

    @property
    def sense_inputs(self) -> list[list[str]]:
        upper = self.stacked_states[-max(1, (self.layers - 1) // 3) :]
        return [["hidden" if name == self.layer_names[-1] else name for name in upper]]

    @property
    def blocks(self) -> list[torch.nn.Module]:
        return self._layers.blocks

    @property
    def revision(self) -> str | None:
        """None for a local folder."""
        return self._options.get("revision")

    @property
    def files(self) -> list[Path]:
        """Of a local folder."""
        entries = sorted(Path(self.name).iterdir())
        return [
            path for path in entries if path.is_file() and path.name[0] != "." and path.suffix not in _OTHER_WEIGHTS
        ]

    @cached_property
    def digest(self) -> str | None:
        content = f"{self.revision or files_digest(self.files)} {self._seed}"
        if self.precision != "32":
            content += f" {self.precision}"
        if self.precision == "int8" and self._layers_kept_in_fp32:
            content += f" but for {self._layers_kept_in_fp32} layers"
        if self.cutter.reads_twice:
            content += " twice"
        return hashlib.sha256(content.encode()).hexdigest()

    @classmethod
    def from_name(cls, argument: str, **options: Any) -> "HfEncoder":
        name, _, revision = argument.partition("@")
        return open_hf(name, revision or None, **options)

    def to_folder(self, folder: Path) -> dict[str, Any]:
        return self._save_network(folder) | {"languages": self.languages, "reads_twice": self.cutter.reads_twice}

    def _save_network(self, folder: Path) -> dict[str, Any]:
        """A model from the hub is only named. The files of one that is tuned or local go into the folder."""
        if self.is_tuned:
            with saved.writing(folder / _FOLDER):
                self.save(folder / _FOLDER)
            return {"name": _FOLDER, "revision": None}
        if self.revision:
            return {"name": self.name, "revision": self.revision}
        (folder / _FOLDER).mkdir()
        # Files outside a model folder are copied, since training may later write over them in place.
        place = saved.link if Path(self.name).name == _FOLDER else shutil.copyfile
        for file in self.files:
            place(file, folder / _FOLDER / file.name)
        return {"name": Path(self.name).resolve().name, "revision": None}

    @classmethod
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "HfEncoder":
        with saved.damage_to(folder / saved.CONFIG):
            name = config["name"] if config["revision"] else str(folder / _FOLDER)
        if not (config["revision"] or Path(name).is_dir()):
            raise WicexpError(f"{name} is missing. Copy the model folder again.")
        path = folder / saved.CONFIG
        reads_twice = typed(config.get("reads_twice", False), bool, path, "reads_twice")
        encoder = open_hf(name, config["revision"], **options, may_read_twice=reads_twice)
        if config.get("languages"):
            encoder.languages = typed(config["languages"], list[str], path, "languages")
        return encoder

    def computed_with(self, states: Sequence[str]) -> list[str]:
        last = max((self._layer(state) for state in states if state not in _OWN_PASS), default=-1)
        passed = (state for state in self.state_widths if state != "predictor" and self._layer(state) <= last)
        return list(dict.fromkeys([*states, *passed]))

    def knows_token(self, token: str) -> bool:
        return self.cutter.tokenizer.unk_token_id not in self._word_pieces(token)

    def controls(self, seed: int) -> dict[str, Encoder]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = type(self._whole)(self._whole.config).to(self.network.device, self.network.dtype)
        table = self.network.get_input_embeddings().weight.detach().float().cpu().numpy()

        def word_vectors(tokens: Sequence[str]) -> Vectors:
            return np.array([table[self._word_pieces(token)].mean(0) for token in tokens]).reshape(-1, table.shape[1])

        return {
            "untrained": HfEncoder(
                network, self.cutter.tokenizer, self.name, self._options, seed, may_read_twice=self.cutter.reads_twice
            ),
            "word vectors": AveragedVectors(self.tokenizer, word_vectors, table.shape[1]),
        }

    def pieces(self, words: Sequence[str]) -> list[list[str]]:
        """The model's own tokeniser will split each word."""
        return [[word] for word in words]

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
            some = sentences[first : first + _SENTENCES_AT_ONCE]
            found = self._encode(self.cutter.cut(some), [range(len(words)) for words in some], states)
            for index, (start, end) in enumerate(pairwise(accumulate(map(len, some), initial=0)), first):
                yield index, {state: rows[start:end].copy() for state, rows in found.items()}

    def encode_uses(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        sentences, wanted, rows = self._distinct(uses)
        found = self._encode(sentences, wanted, states)
        return {state: found.pop(state)[rows] for state in states}

    def _distinct(self, uses: Sequence[Use]) -> tuple[list[Pieces], list[list[int]], list[int]]:
        """Each sentence once, the words that are wanted of it, and each use's place among all those words."""
        numbers: dict[Any, int] = {}
        sentences, places = list[Sequence[str]](), []
        for words, focus in uses:
            if (key := sentence_key(words)) not in numbers:
                numbers[key] = len(sentences)
                sentences.append(words)
            places.append((numbers[key], focus))
        rows = {place: row for row, place in enumerate(sorted(set(places)))}
        wanted = [[focus for _, focus in alike] for _, alike in groupby(rows, key=lambda place: place[0])]
        return self.cutter.cut(sentences), wanted, [rows[place] for place in places]

    def substitutes(self, use: Use) -> tuple[Sequence[str], Vectors]:
        ((_, logits),) = self._predict([self.cutter.masked(self.cutter.cut([use.words])[0], use.focus)])
        return self._words, logits[0].softmax(0)[: len(self._words)].cpu().numpy()

    @cached_property
    def _words(self) -> list[str]:
        """Each piece as a word, or "" if it is a marker or only continues a word."""
        tokenizer, first = self.cutter.tokenizer, self._word_pieces("a")[0]
        start, special = len(tokenizer.decode([first])), set(tokenizer.all_special_ids)
        texts = tokenizer.batch_decode([[first, number] for number in range(len(tokenizer))])
        return [
            text[start:].strip() if text[start:].startswith(" ") and at not in special else ""
            for at, text in enumerate(texts)
        ]

    def loss(self, examples: Sequence[Sequence[str]]) -> dict[str, tuple[float, int]]:
        """Of each piece, with that piece alone masked."""
        inputs, targets = [], []
        for ids, _ in self.cutter.cut(examples):
            each_alone = Pieces(ids, list(pairwise(range(len(ids) + 1))))
            inputs += [self.cutter.masked(each_alone, at) for at in range(len(ids))]
            targets += ids
        losses = (
            -logits.log_softmax(1)[range(len(rows)), [targets[row] for row in rows]].sum()
            for rows, logits in self._predict(inputs)
        )
        return {"pseudo_perplexity": (float(sum(losses)), len(targets))}

    def tunable(self) -> Tunable:
        self.network.get_input_embeddings().requires_grad_(False)
        self.is_tuned, self.digest = True, None
        return Tunable.of(self.network, "hidden", self._focus_states, self.blocks)

    def save(self, folder: Path) -> None:
        self._whole.save_pretrained(folder)
        self.cutter.tokenizer.save_pretrained(folder)

    def word_states(self, inputs: Sequence[Pieces], layers: Sequence[int] | None) -> list[Tensor]:
        """For these layers or for all, the (words, width) states of one batch's words, end to end."""
        ids, mask = self._padded(inputs)
        outputs = self._layers.states(ids, mask, None if layers is None else max(layers))
        spans = np.array([(row, *span) for row, item in enumerate(inputs) for span in item.spans])
        sizes = spans[:, 2] - spans[:, 1]
        words = np.repeat(np.arange(len(spans)), sizes)
        columns = np.arange(len(words)) - (np.cumsum(sizes) - spans[:, 2])[words]
        word, row, column, size = (torch.from_numpy(a).to(ids.device) for a in (words, spans[words, 0], columns, sizes))
        pieces = (outputs[layer][row, column].float() for layer in (range(len(outputs)) if layers is None else layers))
        return [rows.new_zeros(len(size), rows.shape[1]).index_add(0, word, rows) / size[:, None] for rows in pieces]

    def _layer(self, state: str) -> int:
        return self.layer_names.index(state) if state in self.layer_names else self.layers - 1

    def _focus_states(self, uses: Sequence[Use], states: Sequence[str]) -> list[Tensor]:
        if len(states) > 1 and any(state in _OWN_PASS for state in states):
            return [self._focus_states(uses, [state])[0] for state in states]
        sentences, wanted, places = self._distinct(uses)
        inputs = self._inputs(sentences, wanted, states[0])
        # On a CPU, padding costs more than small batches do.
        batches = list(_batches(inputs, _TUNING_PIECES if self.network.device.type == "cpu" else _BATCH_PIECES))
        layers = list(map(self._layer, states))
        # In bf16 on a CPU, the backward pass of fused attention would take a third of the step.
        with sdpa_kernel(SDPBackend.MATH) if torch.is_autocast_enabled("cpu") else nullcontext():
            found = [self.word_states([inputs[row] for row in rows], layers) for rows in batches]
        order = np.concatenate(batches)
        rows = np.argsort(np.repeat(order, [len(inputs[row].spans) for row in order]), kind="stable")[places]
        return [torch.cat(parts)[rows] for parts in zip(*found, strict=True)]

    def _inputs(self, sentences: list[Pieces], wanted: Sequence[Sequence[int]], state: str) -> list[Pieces]:
        work = zip(sentences, wanted, strict=True)
        if state == "predictor":
            return [self.cutter.masked(sentence, at) for sentence, words in work for at in words]
        return [window for item in work for window in self.cutter.windows(*item, only_once=state == _ONE_PASS)]

    def _encode(
        self, sentences: list[Pieces], wanted: Sequence[Sequence[int]], states: Sequence[str]
    ) -> dict[str, Vectors]:
        """The states of the wanted words of each sentence, end to end."""
        found: dict[str, Vectors] = {}
        layers = [state for state in states if state not in _OWN_PASS]
        passes = [layers, *([state] for state in states if state in _OWN_PASS)]
        for states_of_pass in filter(None, passes):
            found |= self._pooled(self._inputs(sentences, wanted, states_of_pass[0]), states_of_pass)
        return found

    def _pooled(self, inputs: list[Pieces], states: list[str]) -> dict[str, Vectors]:
        starts = list(accumulate((len(window.spans) for window in inputs), initial=0))
        found = {state: np.empty((starts[-1], self.width(state)), np.float32) for state in states}
        device, lengths = self.network.device, np.array([len(item.ids) for item in inputs])
        # Padding would cost a CPU time, and under bf16 and int8 it would change the rounding.
        is_cpu = device.type == "cpu"
        batches = of_equal_length(lengths, _CPU_BATCH_PIECES) if is_cpu else by_length(lengths, _BATCH_PIECES)
        if is_cpu and lengths.sum() > _CPU_BATCH_PIECES:
            keep_freed_memory()
        linears = self._linears if is_cpu and not self.is_tuned else nullcontext()
        with encoding_progress(len(inputs)) as bar, torch.no_grad(), full_precision(device), linears:
            for rows in map(np.ndarray.tolist, batches):
                places = [place for row in rows for place in range(starts[row], starts[row + 1])]
                vectors = self.word_states([inputs[row] for row in rows], list(map(self._layer, states)))
                for state, values in zip(states, vectors, strict=True):
                    if not values.isfinite().all():
                        raise WicexpError(f"{self.name} gives NaN or infinite numbers. Its weights may be damaged.")
                    found[state][places] = values.cpu().numpy()
                bar.update(len(rows))
        return found

    def _predict(self, inputs: list[Pieces]) -> Iterator[tuple[list[int], Tensor]]:
        network = self._language_model
        for rows in _batches(inputs, _PREDICTING_BATCH_PIECES):
            ids, mask = self._padded([inputs[row] for row in rows])
            with torch.no_grad(), full_precision(network.device):
                logits = network(ids, attention_mask=mask).logits
            yield rows, logits[range(len(rows)), [inputs[row].spans[0][0] for row in rows]]

    def _padded(self, inputs: Sequence[Pieces]) -> tuple[Tensor, Tensor]:
        """The ids and the attention mask."""
        lengths, device = np.array([len(item.ids) for item in inputs]), self.network.device
        is_real = torch.from_numpy(np.arange(lengths.max()) < lengths[:, None])
        ids = torch.full(is_real.shape, self.cutter.tokenizer.pad_token_id or 0)
        ids[is_real] = torch.tensor([piece for item in inputs for piece in item.ids])
        return ids.to(device), is_real.long().to(device)

    @cached_property
    def _language_model(self) -> Any:
        if self.cutter.mask is None or not (network := load_masked_model(self.name, self._options)):
            raise WicexpError(f"{self.name} has no masked language model's head, so it cannot predict words.")
        return network.to(self.network.device)


def _batches(inputs: Sequence[Pieces], budget: int) -> Iterator[list[int]]:
    """Inputs of similar length."""
    return (rows.tolist() for rows in by_length(np.array([len(item.ids) for item in inputs]), budget))
