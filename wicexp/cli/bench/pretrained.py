"""Encoding speed of an ELMo model and of a transformer, each beside the standard way to run it."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import torch

from wicexp.cli.bench.device import InterleavedTimer, clock, costs, describe, measure_encoding, with_limit
from wicexp.cli.bench.measure import Measurement, since_process_start
from wicexp.cli.bench.plain import plain_elmo
from wicexp.data.text.uses import Use, as_written
from wicexp.errors import WicexpError
from wicexp.models import store
from wicexp.models.elmo.encoder import ElmoEncoder
from wicexp.models.elmo.network import Elmo
from wicexp.models.elmo.shapes import SIZES, published_shape
from wicexp.models.hf.encoder import HfEncoder
from wicexp.nn.devices import full_precision

log = logging.getLogger(__name__)

_PLAIN_BATCH = 64
Sentence = TypeVar("Sentence")


def bench_pretrained(location: str, uses: Sequence[Use], text_name: str, device: str, precision: str) -> Measurement:
    """Time the top layer of each distinct sentence: ours in `precision`, and the standard code in fp32."""
    use_by_sentence = {use.words: use for use in uses}
    distinct_uses = list(use_by_sentence.values())
    tokens = sum(len(use.words) for use in distinct_uses)
    rows = {}
    log.info(f"Measuring {location}: wicexp")
    rows["wicexp"] = measure_encoding(tokens, partial(_time_ours, location, distinct_uses, device, precision))
    log.info(f"Measuring {location}: plain")
    rows["plain"] = measure_encoding(tokens, partial(_time_plain, location, distinct_uses, device))
    flops_per_token = round(rows["wicexp"].pop("flops") / tokens)
    return {
        "model": location,
        "hardware": describe(device),
        "precision": precision,
        "text": text_name,
        "sentences": len(distinct_uses),
        "tokens": tokens,
        **with_limit(rows, flops_per_token),
    }


def _open_encoder(location: str, device: str, precision: str) -> ElmoEncoder | HfEncoder:
    """Open the model. A published size of ELMo gets random weights, which are as fast and need no download."""
    kind, _, size = location.partition(":")
    if kind == "elmo" and size in SIZES:
        return ElmoEncoder(Elmo(published_shape(size)).to(device))
    encoder = store.load_encoder(store.find_model(location), device, precision=precision)
    if not isinstance(encoder, ElmoEncoder | HfEncoder):
        raise WicexpError(f"{location} is neither ELMo nor a plain transformer. For a biLM, give model= instead.")
    return encoder


def _time_ours(location: str, uses: list[Use], device: str, precision: str) -> Measurement:
    encoder = _open_encoder(location, device, precision)
    top_layer = encoder.layer_names[-1]
    encoder.encode_uses(uses[:1], [top_layer])  # Warm up.
    start_seconds = since_process_start()
    timer = InterleavedTimer(device, "32-true")
    encoder.encode_uses(uses, [top_layer])
    timer.pause(force=True)
    return {
        "seconds": timer.work_seconds,
        **costs(device, start_seconds),
        "matrix_flops_per_s": timer.matrix_flops(),
        "flops": _flops(encoder, uses),
    }


def _flops(encoder: ElmoEncoder | HfEncoder, uses: list[Use]) -> int:
    """Count the operations in the layers' matrix products, for each word of ELMo or each subword of a transformer."""
    layers: Iterable[torch.nn.Module]
    if isinstance(encoder, HfEncoder):
        sentences = encoder.subwords.tokenize([use.words for use in uses])
        first_windows = [next(encoder.subwords.windows(sentence, [0])) for sentence in sentences]
        positions = sum(len(window.ids) for window in first_windows)
        layers = encoder.blocks
    else:
        positions = sum(len(use.words) for use in uses)
        layers = encoder.network.layers
    matrix_weights = sum(weight.numel() for layer in layers for weight in layer.parameters() if weight.dim() == 2)
    return 2 * positions * matrix_weights


def _time_plain(location: str, uses: list[Use], device: str) -> Measurement:
    """Time ELMo or a transformer on sentences that are sorted by length."""
    encoder = _open_encoder(location, device, precision="32")
    if isinstance(encoder, ElmoEncoder):
        sentences = sorted((use.words for use in uses), key=len)
        return _time_batches(partial(plain_elmo, encoder.network), sentences, device)

    tokenizer = encoder.subwords.tokenizer
    texts = [as_written(use.words)[0] for use in uses]
    length_by_text = {text: len(ids) for text, ids in zip(texts, tokenizer(texts)["input_ids"], strict=True)}
    texts.sort(key=lambda text: length_by_text[text])

    def encode(batch: list[str]) -> torch.Tensor:
        inputs = tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
        return encoder.network(**inputs.to(device))[0]

    return _time_batches(encode, texts, device)


def _time_batches(
    encode: Callable[[list[Sentence]], torch.Tensor], sentences: list[Sentence], device: str
) -> Measurement:
    with torch.no_grad(), full_precision(torch.device(device)):
        encode(sentences[:1])  # Warm up.
        start = clock(device)
        start_seconds = since_process_start()
        for first in range(0, len(sentences), _PLAIN_BATCH):
            encode(sentences[first : first + _PLAIN_BATCH]).cpu()
    return {"seconds": clock(device) - start, **costs(device, start_seconds)}
