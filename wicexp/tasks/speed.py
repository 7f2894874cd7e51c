"""An encoder's speed, on sentences that are the same for all."""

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

_SECONDS = 2
_SENTENCES_AT_ONCE = 200


def words_per_second(encoder: Encoder, state: str, cache: Path) -> float:
    """From split words to the focus word's vector, for sentences of about 25 words, after one batch of warm-up."""

    def measure(_: list[str]) -> dict[str, Vectors]:
        short = [use for pair in read_wic(SAMPLE_PAIRS, ["train"])["train"].pairs for use in pair.uses]
        chance, words, seconds = random.Random(0), [], list[float]()
        while sum(seconds[1:]) < _SECONDS and len(seconds) < 20:
            threes = (chance.sample(short, 3) for _ in range(_SENTENCES_AT_ONCE if seconds else 10))
            uses = [Use(first.words + second.words + third.words, first.focus) for first, second, third in threes]
            start = perf_counter()
            encoder.encode_uses(uses, [state])
            seconds.append(perf_counter() - start)
            words.append(sum(len(use.words) for use in uses))
        return {state: np.array(sum(words[1:]) / sum(seconds[1:]), np.float32)}

    threads = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else 0
    device = getattr(getattr(encoder, "network", None), "device", "cpu")
    return float(cached_arrays(encoder, f"speed {platform.node()} {threads} {device}", [state], measure, cache)[state])
