"""Corpus preparation: its time and memory, and what opening the result costs a training run."""

import logging
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from wicexp.cli.bench.measure import in_fresh_process, processor, since_process_start
from wicexp.config.schema import TrainConfig
from wicexp.data.corpus.prepare import prepare
from wicexp.data.corpus.shards import Corpus
from wicexp.data.corpus.sources import Source, find_sources

log = logging.getLogger(__name__)

_TOKENS_FOR_A_NEW_WORD = 100
_NEW_WORDS_IN_A_FILE = 100_000
_STEPS = 500


def bench_preparation(config: TrainConfig, repeat: int) -> dict[str, Any]:
    """Prepare the corpus from nothing in a temporary cache and, if `repeat` is above 1, that many copies of it."""
    sources = find_sources(config.data, config)
    config.cache_folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=config.cache_folder) as temporary:
        rows = [_measure(config, sources, 1, Path(temporary))]
        if repeat > 1:
            new_words = rows[0]["tokens"] // _TOKENS_FOR_A_NEW_WORD
            rows.append(
                _measure(config, _repeated(sources, repeat, new_words, Path(temporary)), repeat, Path(temporary))
            )
    return {"hardware": processor(), "corpus": [source.name for source in sources], "rows": rows}


def _measure(config: TrainConfig, sources: list[Source], copies: int, cache: Path) -> dict[str, Any]:
    log.info(f"Measuring {copies} x {' and '.join(source.name for source in sources)}")
    (folder, seconds), peak = in_fresh_process(_prepare, sources, config, cache)
    described = Corpus(folder).info["sources"].values()
    return {
        "copies": copies,
        "tokens": sum(source["train_tokens"] + source["valid_tokens"] for source in described),
        "seconds": seconds,
        "peak_bytes": peak,
        "shard_bytes": sum(file.stat().st_size for file in folder.iterdir()),
        **in_fresh_process(_open, config, folder)[0],
    }


def _prepare(sources: list[Source], config: TrainConfig, cache: Path) -> tuple[Path, float]:
    start = time.perf_counter()
    return prepare(sources, config.data, cache).folder, time.perf_counter() - start


def _open(config: TrainConfig, folder: Path) -> dict[str, float]:
    """From a process's start to its first batch, and its memory after many, not counting mapped files."""
    from wicexp.models.pretraining.datamodule import CorpusDataModule

    data = CorpusDataModule(Corpus(folder), config.data.batch_size, config.seed, config.data.weights)
    data.serve(getattr(config.model, "negatives", None), None)
    data.training_batches(0, 0)
    seconds = since_process_start()
    for step in range(1, _STEPS):
        data.training_batches(step, 0)
    memory = psutil.Process().memory_info()
    return {"first_batch_seconds": seconds, "training_private_bytes": memory.rss - getattr(memory, "shared", 0)}


def _repeated(sources: list[Source], repeat: int, new_words: int, folder: Path) -> list[Source]:
    """Each further copy reads the same files again, and brings `new_words` random words that no other copy has."""
    random, files = np.random.default_rng(0), list(sources[0].files)
    for copy in range(1, repeat):
        files += sources[0].files
        for start in range(0, new_words, _NEW_WORDS_IN_A_FILE):
            letters = random.integers(
                ord("a"), ord("z") + 1, (min(_NEW_WORDS_IN_A_FILE, new_words - start), 11), np.uint8
            )
            letters[:, -1], letters[19::20, -1] = ord(" "), ord("\n")
            files.append(folder / f"new-{copy}-{start}.txt")
            files[-1].write_bytes(letters.tobytes())
    return [replace(sources[0], files=files), *(replace(other, files=other.files * repeat) for other in sources[1:])]
