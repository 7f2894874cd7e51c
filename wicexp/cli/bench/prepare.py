"""Corpus preparation: its time and memory, and what opening the result costs a training run."""

import logging
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from wicexp.cli.bench.measure import Measurement, in_fresh_process, processor, since_process_start
from wicexp.config.schema import TrainConfig
from wicexp.data.corpus.prepare import prepare
from wicexp.data.corpus.shards import Corpus
from wicexp.data.corpus.sources import CorpusSource, find_sources

log = logging.getLogger(__name__)

_TOKENS_FOR_A_NEW_WORD = 100
_NEW_WORDS_IN_A_FILE = 100_000
_STEPS = 500


def bench_preparation(config: TrainConfig, repeat: int) -> Measurement:
    """Prepare the corpus from nothing in a temporary cache and, if `repeat` is above 1, that many copies of it."""
    sources = find_sources(config.data, config.paths)
    config.paths.cache_folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=config.paths.cache_folder) as temporary:
        cache = Path(temporary)
        rows = [_measure(config, sources, copies=1, cache=cache)]
        if repeat > 1:
            new_words = rows[0]["tokens"] // _TOKENS_FOR_A_NEW_WORD
            repeated_sources = _repeat_sources(sources, repeat, new_words, cache)
            rows.append(_measure(config, repeated_sources, copies=repeat, cache=cache))
    return {"hardware": processor(), "corpus": [source.name for source in sources], "rows": rows}


def _measure(config: TrainConfig, sources: list[CorpusSource], copies: int, cache: Path) -> Measurement:
    log.info(f"Measuring {copies} x {' and '.join(source.name for source in sources)}")
    (folder, seconds), peak = in_fresh_process(_prepare, sources, config, cache)
    source_infos = Corpus(folder).info["sources"].values()
    loading, _ = in_fresh_process(_measure_loading, config, folder)
    return {
        "copies": copies,
        "tokens": sum(source["train_tokens"] + source["valid_tokens"] for source in source_infos),
        "seconds": seconds,
        "peak_bytes": peak,
        "shard_bytes": sum(file.stat().st_size for file in folder.iterdir()),
        **loading,
    }


def _prepare(sources: list[CorpusSource], config: TrainConfig, cache: Path) -> tuple[Path, float]:
    start = time.perf_counter()
    corpus = prepare(sources, config.data, cache)
    return corpus.folder, time.perf_counter() - start


def _measure_loading(config: TrainConfig, folder: Path) -> dict[str, float]:
    """Measure the time from a process's start to its first batch, and its private memory after many batches."""
    from wicexp.models.pretraining.datamodule import CorpusDataModule

    data = CorpusDataModule(Corpus(folder), config.data.batch_size, config.seed, config.data.weights)
    data.serve(getattr(config.model, "negatives", None), spell=None)
    data.training_batches(step=0, rank=0)
    seconds = since_process_start()
    for step in range(1, _STEPS):
        data.training_batches(step, rank=0)
    memory = psutil.Process().memory_info()
    return {"first_batch_seconds": seconds, "training_private_bytes": memory.rss - getattr(memory, "shared", 0)}


def _repeat_sources(sources: list[CorpusSource], repeat: int, new_words: int, folder: Path) -> list[CorpusSource]:
    """List every file `repeat` times. Each further copy also brings `new_words` random words, as real text would."""
    first, *others = sources
    generator = np.random.default_rng(0)
    files = list(first.files)
    for copy in range(1, repeat):
        files += first.files
        for start in range(0, new_words, _NEW_WORDS_IN_A_FILE):
            path = folder / f"new-{copy}-{start}.txt"
            path.write_bytes(_random_words(generator, min(_NEW_WORDS_IN_A_FILE, new_words - start)))
            files.append(path)
    return [replace(first, files=files), *(replace(other, files=other.files * repeat) for other in others)]


def _random_words(generator: np.random.Generator, count: int) -> bytes:
    """Make words of ten random letters, twenty on a line."""
    characters = generator.integers(ord("a"), ord("z") + 1, size=(count, 11), dtype=np.uint8)
    characters[:, -1] = ord(" ")
    characters[19::20, -1] = ord("\n")
    return characters.tobytes()
