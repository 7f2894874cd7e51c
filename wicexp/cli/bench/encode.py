"""Encoding speed in fp32: ours, plain `nn.LSTM` on padded batches in file order, and the limit."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from wicexp.cli.bench.device import Pace, clock, describe, gpu_peak, with_limit
from wicexp.cli.bench.measure import in_fresh_process, since_process_start
from wicexp.cli.bench.plain import PlainBiLM, padded
from wicexp.cli.bench.train import bilm, lstm_weights
from wicexp.config.schema import TrainConfig
from wicexp.data.corpus.shards import Corpus
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.models import store
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.bilm.encoder import BiLMEncoder, full_precision
from wicexp.models.bilm.network import Architecture, BiLM
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.training.hardware import Hardware

log = logging.getLogger(__name__)

_PLAIN_BATCH = 64


def bench_encoding(config: TrainConfig, corpus: Corpus, benchmark: Benchmark) -> dict[str, Any]:
    """Both sides get the predictor state of every token of every sentence, repeats included, from untrained weights."""
    uses = [use for split in benchmark.splits.values() for pair in split.pairs for use in pair.uses]
    sentences = [corpus.tokenizer.words(" ".join(use.words)) for use in uses]
    tokens, device, rows = sum(map(len, sentences)), Hardware.choose(config.trainer).accelerator, {}
    with tempfile.TemporaryDirectory() as temporary:
        folder, network = Path(temporary, "model"), BiLM(Architecture.of(bilm(config), len(corpus.vocabulary)))
        store.save_model(
            folder, BiLMEncoder(network, corpus.vocabulary, corpus.tokenizer, config.data.max_length), None
        )
        for name, work, setting in (("wicexp", _ours, config.trainer.kernel), ("plain", _plain, bilm(config))):
            log.info(f"Measuring {config.model.name}: {name}")
            row, peak = in_fresh_process(work, folder, sentences, device, setting)
            rows[name] = row | {"tokens_per_s": tokens / row["seconds"], "peak_bytes": peak}
    return {
        "model": config.model.name,
        "hardware": describe(device),
        "precision": "32-true",
        "text": benchmark.name,
        "sentences": len(sentences),
        "tokens": tokens,
        **with_limit(rows, 2 * lstm_weights(bilm(config))),
    }


def _ours(folder: Path, sentences: list[list[str]], device: str, kernel: str) -> dict[str, Any]:
    encoder = store.load_encoder(folder, device)
    assert isinstance(encoder, BiLMEncoder)
    encoder.network.native = kernel != "torch"

    next(encoder.encode_tokens(sentences[:1], ["predictor"]))
    start_seconds, pace = since_process_start(), Pace(device, "32-true")
    for _ in encoder.encode_tokens(sentences, ["predictor"]):
        pace.pause()
    pace.pause(force=True)
    return _row(pace.seconds, start_seconds, device) | {"matrix_flops_per_s": pace.rates()}


def _plain(folder: Path, sentences: list[list[str]], device: str, model: BiLMConfig) -> dict[str, Any]:
    warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
    vocabulary = Vocabulary.load(folder / "vocab.txt")
    network = PlainBiLM(model, len(vocabulary)).to(device).eval()

    def encode(some: list[list[str]]) -> None:
        with torch.no_grad(), full_precision(torch.device(device)):
            for start in range(0, len(some), _PLAIN_BATCH):
                network(padded(list(map(vocabulary.encode, some[start : start + _PLAIN_BATCH]))).to(device)).cpu()

    encode(sentences[:1])
    start, start_seconds = clock(device), since_process_start()
    encode(sentences)
    return _row(clock(device) - start, start_seconds, device)


def _row(seconds: float, start_seconds: float, device: str) -> dict[str, Any]:
    return {"seconds": seconds, "start_seconds": start_seconds, "gpu_peak_bytes": gpu_peak(device)}
