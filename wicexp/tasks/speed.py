"""An encoder's speed, on sentences that are the same for all encoders."""

import platform
import random
import sys
from pathlib import Path
from time import perf_counter

import numpy as np

from wicexp.data.text.uses import Use
from wicexp.models.cache import cached_arrays
from wicexp.models.encoder import Encoder, Vectors
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, read_wic

_TIME_LIMIT_SECONDS = 2
_MAX_BATCHES = 19
_BATCH_SIZE = 200
_WARM_UP_SIZE = 10


def words_per_second(encoder: Encoder, state: str, cache: Path) -> float:
    """Return the encoder's speed on text that is already split into words, cached for each encoder and machine."""

    def measure(_missing_states: list[str]) -> dict[str, Vectors]:
        return {state: np.array(_time_encoding(encoder, state), np.float32)}

    threads = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else 0
    network = getattr(encoder, "network", None)  # Not every encoder has a network.
    device = getattr(network, "device", "cpu")
    key = f"speed {platform.node()} {threads} {device}"
    speeds = cached_arrays(encoder, key, [state], measure, cache)
    return float(speeds[state])


def _time_encoding(encoder: Encoder, state: str) -> float:
    """Return the words per second over a few batches, after one small batch of warm-up."""
    pairs = read_wic(SAMPLE_PAIRS, names=["train"])["train"].pairs
    short_uses = [use for pair in pairs for use in pair.uses]
    generator = random.Random(0)
    encoder.encode_uses(_long_uses(short_uses, _WARM_UP_SIZE, generator), [state])

    words = 0
    seconds = 0.0
    for _ in range(_MAX_BATCHES):
        uses = _long_uses(short_uses, _BATCH_SIZE, generator)
        start = perf_counter()
        encoder.encode_uses(uses, [state])
        seconds += perf_counter() - start
        words += sum(len(use.words) for use in uses)
        if seconds >= _TIME_LIMIT_SECONDS:
            break
    return words / seconds


def _long_uses(short_uses: list[Use], count: int, generator: random.Random) -> list[Use]:
    """Make sentences of about 25 words, each by joining three short sentences."""
    uses = []
    for _ in range(count):
        first, second, third = generator.sample(short_uses, 3)
        uses.append(Use(first.words + second.words + third.words, first.focus))
    return uses
