"""Encoding speed in fp32: ours, plain `nn.LSTM` on length-sorted batches, and the limit."""

import logging
import tempfile
import warnings
from functools import partial
from pathlib import Path

import torch

from wicexp.cli.bench.device import InterleavedTimer, clock, costs, describe, measure_encoding, with_limit
from wicexp.cli.bench.measure import Measurement, since_process_start
from wicexp.cli.bench.plain import PlainBiLM, padded
from wicexp.cli.bench.train import bilm_config, lstm_weights
from wicexp.config.schema import RunConfig, TrainConfig
from wicexp.data.corpus.shards import Corpus
from wicexp.data.text.uses import Use
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.errors import WicexpError
from wicexp.models import store
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.bilm.encoder import BiLMEncoder
from wicexp.models.bilm.network import Architecture, BiLM
from wicexp.nn.devices import full_precision
from wicexp.runs.scoring import prepared_tasks
from wicexp.tasks.pairs.task import PairTask
from wicexp.training.hardware import Hardware

log = logging.getLogger(__name__)

_PLAIN_BATCH = 64


def benchmark_uses(config: RunConfig) -> tuple[str, list[Use]]:
    """Return the name of the job's task of pairs, and both uses of each pair in all its splits."""
    task = config.tasks[0] if len(config.tasks) == 1 else None
    if not isinstance(task, PairTask):
        raise WicexpError("The benchmark encodes the sentences of one task of pairs, such as task=wic.")
    prepared_tasks(config)
    pairs = [pair for split in task.benchmark.splits.values() for pair in split.pairs]
    return task.benchmark.name, [use for pair in pairs for use in pair.uses]


def bench_encoding(config: TrainConfig, corpus: Corpus, uses: list[Use], text_name: str) -> Measurement:
    """Time the predictor state of every token of every sentence, repeats included, from untrained weights."""
    model = bilm_config(config)
    sentences = [corpus.tokenizer.words(" ".join(use.words)) for use in uses]
    tokens = sum(len(sentence) for sentence in sentences)
    device = Hardware.choose(config.trainer).accelerator
    network = BiLM(Architecture.of(model, len(corpus.vocabulary)))
    encoder = BiLMEncoder(network, corpus.vocabulary, corpus.tokenizer, config.data.max_length)
    rows = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "model")
        store.save_model(folder, encoder, similarity=None)
        log.info(f"Measuring {model.name}: wicexp")
        rows["wicexp"] = measure_encoding(tokens, partial(_time_ours, folder, sentences, device, config.trainer.kernel))
        log.info(f"Measuring {model.name}: plain")
        rows["plain"] = measure_encoding(tokens, partial(_time_plain, folder, sentences, device, model))
    return {
        "model": model.name,
        "hardware": describe(device),
        "precision": "32-true",
        "text": text_name,
        "sentences": len(sentences),
        "tokens": tokens,
        **with_limit(rows, flops_per_token=2 * lstm_weights(model)),
    }


def _time_ours(folder: Path, sentences: list[list[str]], device: str, kernel: str) -> Measurement:
    encoder = store.load_encoder(folder, device)
    assert isinstance(encoder, BiLMEncoder)
    encoder.network.native = kernel != "torch"

    next(encoder.encode_tokens(sentences[:1], ["predictor"]))  # Warm up.
    start_seconds = since_process_start()
    timer = InterleavedTimer(device, "32-true")
    for _ in encoder.encode_tokens(sentences, ["predictor"]):
        timer.pause()
    timer.pause(force=True)
    return {"seconds": timer.work_seconds, **costs(device, start_seconds), "matrix_flops_per_s": timer.matrix_flops()}


def _time_plain(folder: Path, sentences: list[list[str]], device: str, model: BiLMConfig) -> Measurement:
    warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
    vocabulary = Vocabulary.load(folder / "vocab.txt")
    network = PlainBiLM(model, len(vocabulary)).to(device).eval()

    def encode(batch: list[list[str]]) -> None:
        ids = padded([vocabulary.encode(words) for words in batch])
        network(ids.to(device)).cpu()

    with torch.no_grad(), full_precision(torch.device(device)):
        encode(sentences[:1])  # Warm up.
        start = clock(device)
        start_seconds = since_process_start()
        by_length = sorted(sentences, key=len)
        for first in range(0, len(by_length), _PLAIN_BATCH):
            encode(by_length[first : first + _PLAIN_BATCH])
    return {"seconds": clock(device) - start, **costs(device, start_seconds)}
