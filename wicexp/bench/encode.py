"""Encoding speed in fp32: ours, plain `nn.LSTM` on padded batches in file order, and the limit."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from wicexp import store
from wicexp.bench.device import clock, describe, gpu_peak, matrix_rate
from wicexp.bench.measure import in_fresh_process, since_process_start
from wicexp.bench.plain import PlainBiLM, padded
from wicexp.bench.train import lstm_weights
from wicexp.config import ModelConfig, TrainConfig
from wicexp.data.benchmarks import Benchmark
from wicexp.data.corpus.shards import Corpus
from wicexp.encoders.bilm import BiLMEncoder, full_precision
from wicexp.nn.bilm import Architecture, BiLM
from wicexp.training.hardware import Hardware
from wicexp.vocab import Vocabulary

log = logging.getLogger(__name__)

_PLAIN_BATCH = 64


def bench_encoding(config: TrainConfig, corpus: Corpus, benchmark: Benchmark) -> dict[str, Any]:
    """Both sides get the predictor state of every token of every sentence, repeats included, from untrained weights."""
    uses = [use for split in benchmark.splits.values() for pair in split.pairs for use in pair.uses]
    sentences = [corpus.tokenizer.words(" ".join(use.words)) for use in uses]
    tokens, device, rows = sum(map(len, sentences)), Hardware.choose(config.trainer).accelerator, {}
    with tempfile.TemporaryDirectory() as temporary:
        folder, network = Path(temporary, "model"), BiLM(Architecture.of(config.model, len(corpus.vocabulary)))
        store.save_model(
            folder, BiLMEncoder(network, corpus.vocabulary, corpus.tokenizer, config.data.max_length), None
        )
        for name, work, own in (("wicexp", _ours, config.trainer.kernel), ("plain", _plain, config.model)):
            log.info(f"Measuring {config.model.name}: {name}")
            row, peak = in_fresh_process(work, folder, sentences, device, own)
            rows[name] = row | {"tokens_per_s": tokens / row["seconds"], "peak_bytes": peak}
    flops = 2 * lstm_weights(config.model)
    rate = matrix_rate(device, "32-true")
    rows["limit"] = {"tokens_per_s": rate / flops}
    for row in rows.values():
        row["ratio"] = rows["wicexp"]["tokens_per_s"] / row["tokens_per_s"]
    return {
        "model": config.model.name,
        "hardware": describe(device),
        "precision": "32-true",
        "text": benchmark.name,
        "sentences": len(sentences),
        "tokens": tokens,
        "flops_per_token": flops,
        "matrix_flops_per_s": [rate],
        "rows": rows,
    }


def _ours(folder: Path, sentences: list[list[str]], device: str, kernel: str) -> dict[str, Any]:
    encoder = store.load_encoder(folder, device)
    encoder.network.native = kernel == "auto"

    def encode(some: list[list[str]]) -> None:
        for _ in encoder.encode_tokens(some, ["predictor"]):
            pass

    return _timed(encode, sentences, device)


def _plain(folder: Path, sentences: list[list[str]], device: str, model: ModelConfig) -> dict[str, Any]:
    warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
    vocabulary = Vocabulary.load(folder / "vocab.txt")
    network = PlainBiLM(model, len(vocabulary)).to(device).eval()

    def encode(some: list[list[str]]) -> None:
        with torch.no_grad(), full_precision(torch.device(device)):
            for start in range(0, len(some), _PLAIN_BATCH):
                network(padded(list(map(vocabulary.encode, some[start : start + _PLAIN_BATCH]))).to(device)).cpu()

    return _timed(encode, sentences, device)


def _timed(encode: Any, sentences: list[list[str]], device: str) -> dict[str, Any]:
    encode(sentences[:1])
    start, start_seconds = clock(device), since_process_start()
    encode(sentences)
    return {"seconds": clock(device) - start, "start_seconds": start_seconds, "gpu_peak_bytes": gpu_peak(device)}
