"""Encoding speed of an ELMo model and of a transformer, each beside the usual way to run it."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch

from wicexp.cli.bench.device import Pace, clock, describe, gpu_peak, with_limit
from wicexp.cli.bench.measure import in_fresh_process, since_process_start
from wicexp.cli.bench.plain import plain_elmo
from wicexp.data.text.uses import Use, as_written
from wicexp.errors import WicexpError
from wicexp.models import store
from wicexp.models.elmo.encoder import ElmoEncoder
from wicexp.models.elmo.files import SIZES, published_shape
from wicexp.models.elmo.network import Elmo
from wicexp.models.encoder import Encoder
from wicexp.models.hf.encoder import HfEncoder
from wicexp.nn.devices import full_precision

log = logging.getLogger(__name__)

_PLAIN_BATCH = 64


def bench_pretrained(location: str, uses: Sequence[Use], text: str, device: str, precision: str) -> dict[str, Any]:
    """Both sides read each distinct sentence once, up to the top layer."""
    uses, rows = list({use.words: use for use in uses}.values()), {}
    tokens = sum(len(use.words) for use in uses)
    for name, work, setting in (("wicexp", _ours, precision), ("plain", _plain, "32")):
        log.info(f"Measuring {location}: {name}")
        row, peak = in_fresh_process(work, location, uses, device, setting)
        rows[name] = row | {"tokens_per_s": tokens / row["seconds"], "peak_bytes": peak}
    about = {"model": location, "hardware": describe(device), "precision": precision, "text": text}
    flops = round(rows["wicexp"].pop("flops") / tokens)
    return about | {"sentences": len(uses), "tokens": tokens} | with_limit(rows, flops)


def _opened(location: str, device: str, precision: str) -> ElmoEncoder | HfEncoder:
    """A published size of ELMo gets random weights, which are as fast and need no download."""
    if location.startswith("elmo:") and location[5:] in SIZES:
        return ElmoEncoder(Elmo(published_shape(location[5:])).to(device))
    encoder = store.load_encoder(store.find_model(location), device, precision=precision)
    if not isinstance(encoder, ElmoEncoder | HfEncoder):
        raise WicexpError(f"{location} is neither ELMo nor a plain transformer. For a biLM, give model= instead.")
    return encoder


def _ours(location: str, uses: list[Use], device: str, precision: str) -> dict[str, Any]:
    encoder = _opened(location, device, precision)
    top = encoder.layer_names[-1:]
    encoder.encode_uses(uses[:1], top)
    start_seconds, pace = since_process_start(), Pace(device, "32-true")
    encoder.encode_uses(uses, top)
    pace.pause(force=True)
    return _row(pace.seconds, start_seconds, device) | {
        "matrix_flops_per_s": pace.rates(),
        "flops": _flops(encoder, uses),
    }


def _flops(encoder: Encoder, uses: list[Use]) -> int:
    """In the layers' matrix products: for each word of ELMo, and for each piece of a transformer."""
    if isinstance(encoder, HfEncoder):
        sentences = encoder.cutter.cut([use.words for use in uses])
        count, layers = sum(len(next(encoder.cutter.windows(item, [0])).ids) for item in sentences), encoder.blocks
    else:
        count, layers = sum(len(use.words) for use in uses), encoder.network.layers  # type: ignore[attr-defined]
    return 2 * count * sum(weights.numel() for layer in layers for weights in layer.parameters() if weights.dim() == 2)


def _plain(location: str, uses: list[Use], device: str, precision: str) -> dict[str, Any]:
    """ELMo in file order, and a transformer sorted by length."""
    encoder, read = _opened(location, device, precision), list[Any](use.words for use in uses)
    encode: Callable[[list[Any]], torch.Tensor]
    if isinstance(encoder, HfEncoder):
        tokenizer, network, read = encoder.cutter.tokenizer, encoder.network, [as_written(words)[0] for words in read]
        lengths = dict(zip(read, map(len, tokenizer(read)["input_ids"]), strict=True))
        read.sort(key=lengths.__getitem__)

        def encode(some: list[Any]) -> torch.Tensor:
            return network(**tokenizer(some, padding=True, truncation=True, return_tensors="pt").to(device))[0]
    else:

        def encode(some: list[Any]) -> torch.Tensor:
            return plain_elmo(encoder.network, some)

    with torch.no_grad(), full_precision(torch.device(device)):
        encode(read[:1])
        start, start_seconds = clock(device), since_process_start()
        for at in range(0, len(read), _PLAIN_BATCH):
            encode(read[at : at + _PLAIN_BATCH]).cpu()
    return _row(clock(device) - start, start_seconds, device)


def _row(seconds: float, start_seconds: float, device: str) -> dict[str, Any]:
    return {"seconds": seconds, "start_seconds": start_seconds, "gpu_peak_bytes": gpu_peak(device)}
