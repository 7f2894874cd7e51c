"""A Hugging Face model as an encoder. A word's state is the mean of its pieces'."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wicexp.encoders import saved
from wicexp.encoders.average import AveragedVectors
from wicexp.encoders.base import Encoder, Tunable, Vectors
from wicexp.encoders.bilm import full_precision
from wicexp.errors import WicexpError
from wicexp.io.files import files_digest
from wicexp.nn.batches import by_length
from wicexp.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.text.uses import Use

_BATCH_PIECES = 2048
_PREDICTING_BATCH_PIECES = 512
_TUNING_PIECES = 384
_MOST_PIECES = 512
_SENTENCES_AT_ONCE = 256
_FOLLOWS_CLOSELY = re.compile(r"[.,;:!?)\]}%]+|n't|'(?:s|re|ve|ll|d|m)", re.I)
_OTHER_WEIGHTS = (".h5", ".msgpack", ".onnx", ".ot", ".pt", ".pth")
_FOLDER = "hf"


class _Input(NamedTuple):
    ids: list[int]
    spans: list[tuple[int, int]]
    """The pieces of each word that is wanted."""


def open_hf(name: str, revision: str | None = None, device: str = "cpu", offline: bool = False) -> "HfEncoder":
    """From a local folder, or by name from the hub or its cache. No code from the model's repository is run."""
    try:
        import huggingface_hub
        import transformers
    except ImportError as error:
        raise WicexpError(
            'Hugging Face encoders need the hf extra. In a clone of wicexp: pip install ".[hf]"'
        ) from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {}
    try:
        if not Path(name).is_dir():
            options["local_files_only"] = offline or os.environ.get("WICEXP_OFFLINE", "").lower() in ("1", "true")
            config = huggingface_hub.hf_hub_download(name, "config.json", revision=revision, **options)
            options["revision"] = Path(config).parent.name  # The commit, whatever branch or tag was asked for.
        splitter = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
        network, loading = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **options
        )
    except Exception as error:
        cause = "it is not in the cache, and this run is offline" if options.get("local_files_only") else error
        raise WicexpError(f"Cannot open the Hugging Face model {name}: {str(cause).strip().splitlines()[0]}") from error
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith(("pooler.", "decoder."))):
        raise WicexpError(f"{name} lacks weights that its network needs, such as {missing[0]}.")
    if len(splitter) <= len(splitter.all_special_ids):
        raise WicexpError(f"{name} has no tokeniser's files. Save the tokeniser there too.")
    return HfEncoder(network.to(device), splitter, name, options)


class HfEncoder(Encoder):
    """`hidden` is the last layer. `predictor` is the last layer at one mask token in the place of the word."""

    is_tuned = False
    """Whether its weights are no longer those of its files."""

    def __init__(
        self, network: Any, splitter: Any, name: str, options: dict[str, Any], seed: int | None = None
    ) -> None:
        """A `seed` marks the network as untrained."""
        self._whole = network.eval()
        self.network = network = network.get_encoder() if network.config.is_encoder_decoder else network
        self._hf_tokenizer, self.name, self._options, self._seed = splitter, name, options, seed
        self.tokenizer, self.layers = Tokenizer(lowercase=False), network.config.num_hidden_layers + 1
        states = ["predictor"] * (splitter.mask_token_id is not None) + ["hidden", *self.layer_names[1:-1]]
        self.state_widths = dict.fromkeys(states, network.config.hidden_size)
        self._ids = lru_cache(1 << 17)(self._split)
        marked, plain = splitter("a")["input_ids"], splitter("a", add_special_tokens=False)["input_ids"]
        self._before, self._after = marked[: marked.index(plain[0])], marked[marked.index(plain[0]) + len(plain) :]
        positions = max(getattr(network.config, "max_position_embeddings", 0), 0) or _MOST_PIECES
        # Some models count their positions from two.
        self._room = min(splitter.model_max_length, positions - 2, _MOST_PIECES) - len(marked) + len(plain)
        self.passage_length = max(1, self._room // 2)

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
        return hashlib.sha256(f"{self.revision or files_digest(self.files)} {self._seed}".encode()).hexdigest()

    @classmethod
    def from_name(cls, argument: str, **options: Any) -> "HfEncoder":
        name, _, revision = argument.partition("@")
        return open_hf(name, revision or None, **options)

    def to_folder(self, folder: Path) -> dict[str, Any]:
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
        return open_hf(name, config["revision"], **options)

    def computed_with(self, states: Sequence[str]) -> list[str]:
        is_wanted = {state == "predictor" for state in states}
        return list(
            dict.fromkeys([*states, *(state for state in self.state_widths if (state == "predictor") in is_wanted)])
        )

    def knows_token(self, token: str) -> bool:
        return self._hf_tokenizer.unk_token_id not in self._ids(token)

    def controls(self, seed: int) -> dict[str, Encoder]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = type(self._whole)(self._whole.config).to(self.network.device)
        table = self.network.get_input_embeddings().weight.detach().cpu().numpy()

        def word_vectors(tokens: Sequence[str]) -> Vectors:
            return np.array([table[self._ids(token)].mean(0) for token in tokens]).reshape(-1, table.shape[1])

        return {
            "untrained": HfEncoder(network, self._hf_tokenizer, self.name, self._options, seed),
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
            found = self._encode([(words, range(len(words))) for words in some], states)
            for index, (start, end) in enumerate(pairwise(accumulate(map(len, some), initial=0)), first):
                yield index, {state: rows[start:end].copy() for state, rows in found.items()}

    def encode_uses(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        distinct = {use: at for at, use in enumerate(dict.fromkeys(uses))}
        found = self._encode([(words, range(focus, focus + 1)) for words, focus in distinct], states)
        return {state: found.pop(state)[[distinct[use] for use in uses]] for state in states}

    def substitutes(self, use: Use) -> tuple[Sequence[str], Vectors]:
        ((_, logits),) = self._predict([self._masked(*use)])
        return self._words, logits[0].softmax(0)[: len(self._words)].cpu().numpy()

    @cached_property
    def _words(self) -> list[str]:
        """Each piece as a word, or "" if it is a marker or only continues a word."""
        first = self._ids("a")[0]
        start = len(self._hf_tokenizer.decode([first]))
        texts = self._hf_tokenizer.batch_decode([[first, number] for number in range(len(self._hf_tokenizer))])
        special = set(self._hf_tokenizer.all_special_ids)
        return [
            text[start:].strip() if text[start:].startswith(" ") and at not in special else ""
            for at, text in enumerate(texts)
        ]

    def loss(self, examples: Sequence[Sequence[str]]) -> dict[str, tuple[float, int]]:
        """Of each piece, with that piece alone masked."""
        inputs, targets = [], []
        for words in examples:
            for ids, spans in self._windows(list(map(self._ids, words)), range(len(words))):
                for at in range(spans[0][0], spans[-1][1]):
                    inputs.append(_Input([*ids[:at], self._hf_tokenizer.mask_token_id, *ids[at + 1 :]], [(at, at + 1)]))
                    targets.append(ids[at])
        losses = (
            -logits.log_softmax(1)[range(len(rows)), [targets[row] for row in rows]].sum()
            for rows, logits in self._predict(inputs)
        )
        return {"pseudo_perplexity": (float(sum(losses)), len(targets))}

    def tunable(self) -> Tunable:
        self.network.get_input_embeddings().requires_grad_(False)
        self.is_tuned, self.digest = True, None
        return Tunable(self.network, "hidden", self._focus_states)

    def save(self, folder: Path) -> None:
        self._whole.save_pretrained(folder)
        self._hf_tokenizer.save_pretrained(folder)

    def _focus_states(self, uses: Sequence[Use], state: str) -> Tensor:
        inputs = [
            self._masked(words, at)
            if state == "predictor"
            else next(self._windows(list(map(self._ids, words)), range(at, at + 1)))
            for words, at in uses
        ]
        layer = self.layer_names.index(state) if state in self.layer_names else -1
        # On a CPU, padding costs more than small batches do.
        budget, order, found = _TUNING_PIECES if self.network.device.type == "cpu" else _BATCH_PIECES, [], []
        for rows, ids, mask in self._padded(inputs, budget):
            shares = torch.zeros(ids.shape)
            for at, row in enumerate(rows):
                start, end = inputs[row].spans[0]
                shares[at, start:end] = 1 / (end - start)
            states = self.network(ids, attention_mask=mask, output_hidden_states=True).hidden_states[layer]
            found.append((states * shares.to(ids.device)[..., None]).sum(1))
            order += rows
        return torch.cat(found)[np.argsort(order)]

    def _split(self, word: str) -> list[int]:
        text = word if _FOLLOWS_CLOSELY.fullmatch(word) else f" {word}"
        text = text.encode(errors="replace").decode() if word != UNKNOWN_TOKEN else ""
        ids = self._hf_tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
        return ids[: self._room // 4 + 1] or [self._hf_tokenizer.unk_token_id or 0]

    def _windows(self, pieces: list[list[int]], wanted: range) -> Iterator[_Input]:
        """One input if the sentence fits the model. Else several, each with context on both sides of its words."""
        ends = np.cumsum([0, *map(len, pieces)])
        start = wanted.start
        while start < wanted.stop:
            reach = self._room if ends[-1] <= self._room else self._room // 2
            stop = min(wanted.stop, max(start + 1, int(np.searchsorted(ends, ends[start] + reach, "right")) - 1))
            spare = self._room - (ends[stop] - ends[start])
            first = int(np.searchsorted(ends, min(ends[start] - spare // 2, ends[-1] - self._room)))
            last = int(np.searchsorted(ends, ends[first] + self._room, "right")) - 1
            places = (ends[start : stop + 1] - ends[first] + len(self._before)).tolist()
            yield _Input([*self._before, *chain(*pieces[first:last]), *self._after], list(pairwise(places)))
            start = stop

    def _masked(self, words: Sequence[str], focus: int) -> _Input:
        start = max(0, focus - self._room)
        pieces = list(map(self._ids, words[start : focus + self._room]))
        pieces[focus - start] = [self._hf_tokenizer.mask_token_id]
        return next(self._windows(pieces, range(focus - start, focus - start + 1)))

    def _encode(self, wanted: list[tuple[Sequence[str], range]], states: Sequence[str]) -> dict[str, Vectors]:
        """The states of these words of these sentences, end to end."""
        found: dict[str, Vectors] = {}
        if layers := {s: -1 if s == "hidden" else self.layer_names.index(s) for s in states if s != "predictor"}:
            inputs = [window for words, some in wanted for window in self._windows(list(map(self._ids, words)), some)]
            found |= self._pooled(inputs, layers)
        if "predictor" in states:
            found |= self._pooled([self._masked(words, at) for words, some in wanted for at in some], {"predictor": -1})
        return found

    def _pooled(self, inputs: list[_Input], layers: dict[str, int]) -> dict[str, Vectors]:
        starts = list(accumulate((len(window.spans) for window in inputs), initial=0))
        found = {state: np.empty((starts[-1], self.layer_width), np.float32) for state in layers}
        for rows, outputs in self._run(self.network, inputs, _BATCH_PIECES, output_hidden_states=True):
            states = np.stack([outputs.hidden_states[layer].cpu().numpy() for layer in layers.values()])
            for at, row in enumerate(rows):
                bounds = np.array([*(start for start, _ in inputs[row].spans), inputs[row].spans[-1][1]])
                means = np.add.reduceat(states[:, at, : bounds[-1]], bounds[:-1], 1) / np.diff(bounds)[:, None]
                for state, mean in zip(layers, means, strict=True):
                    found[state][starts[row] : starts[row + 1]] = mean
        return found

    def _predict(self, inputs: list[_Input]) -> Iterator[tuple[list[int], Tensor]]:
        for rows, outputs in self._run(self._language_model, inputs, _PREDICTING_BATCH_PIECES):
            yield rows, outputs.logits[range(len(rows)), [inputs[row].spans[0][0] for row in rows]]

    def _run(self, network: Any, inputs: list[_Input], budget: int, **options: bool) -> Iterator[tuple[list[int], Any]]:
        with self.progress(len(inputs)) as bar:
            for rows, ids, mask in self._padded(inputs, budget):
                with torch.no_grad(), full_precision(network.device):
                    outputs = network(ids, attention_mask=mask, **options)
                yield rows, outputs
                bar.update(len(rows))

    def _padded(self, inputs: list[_Input], budget: int) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Batches of similar length: which inputs, their ids, and the attention mask."""
        lengths, device = np.array([len(window.ids) for window in inputs]), self.network.device
        for rows in by_length(lengths, budget):
            is_real = torch.from_numpy(np.arange(lengths[rows[0]]) < lengths[rows, None])
            ids = torch.full(is_real.shape, self._hf_tokenizer.pad_token_id or 0)
            ids[is_real] = torch.tensor([piece for row in rows for piece in inputs[row].ids])
            yield rows.tolist(), ids.to(device), is_real.long().to(device)

    @cached_property
    def _language_model(self) -> Any:
        from transformers import AutoModelForMaskedLM

        refusal = WicexpError(f"{self.name} has no masked language model's head, so it cannot predict words.")
        try:
            network, loading = AutoModelForMaskedLM.from_pretrained(
                self.name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **self._options
            )
        except ValueError as error:
            raise refusal from error
        if loading["missing_keys"] or self._hf_tokenizer.mask_token_id is None:
            raise refusal
        return network.eval().to(self.network.device)
