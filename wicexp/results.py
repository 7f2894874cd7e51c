"""Result records. Tables, JSON and W&B are all views of these."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any

from wicexp.files import read_json, write_json

FORMAT = 1


@dataclass
class Record:
    task: str
    params: dict[str, Any]
    metrics: dict[str, float]
    """Named split/metric."""
    chosen: bool = False


def accuracy_metrics(split: str, right: int, n: int) -> dict[str, float]:
    """An accuracy with its n and its 95% Wilson interval."""
    z, share = NormalDist().inv_cdf(0.975), right / n
    middle = (right + z * z / 2) / (n + z * z)
    reach = z * math.sqrt(n * share * (1 - share) + z * z / 4) / (n + z * z)
    values = {
        "accuracy": share,
        "accuracy_low": max(0, middle - reach),
        "accuracy_high": min(1, middle + reach),
        "n": n,
    }
    return {f"{split}/{name}": value for name, value in values.items()}


def save_results(path: Path, records: list[Record]) -> None:
    write_json(path, FORMAT, {"results": [asdict(record) for record in records]})


def load_results(path: Path) -> list[Record]:
    return [Record(**record) for record in read_json(path, FORMAT)["results"]]
