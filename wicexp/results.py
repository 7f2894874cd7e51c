"""Result records. Tables, JSON and W&B are all views of these."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wicexp.errors import WicexpError
from wicexp.io.files import read_json, write_json
from wicexp.stats import wilson_interval

FORMAT = 1
C_CURVE = "dev/accuracy_at_C="
"""Where C was chosen on dev, each value that was tried has a metric of this name and that value."""


@dataclass
class Record:
    task: str
    params: dict[str, Any]
    metrics: dict[str, float]
    """Named split/metric."""
    chosen: bool = False

    @property
    def is_scored(self) -> bool:
        """Whether it is a task's accuracy. The others tell of training, or give a perplexity."""
        return self.task not in ("lm", "finetune")


def accuracy_metrics(split: str, right: int, n: int) -> dict[str, float]:
    """An accuracy with its n and its 95% Wilson interval."""
    low, high = wilson_interval(right / n, n)
    values = {"accuracy": right / n, "accuracy_low": low, "accuracy_high": high, "n": n}
    return {f"{split}/{name}": value for name, value in values.items()}


def save_results(path: Path, records: list[Record]) -> None:
    """The controls are kept apart, so that no script takes one for the model."""
    content: dict[str, Any] = {"results": []}
    for record in records:
        content.setdefault("controls" if "control" in record.params else "results", []).append(asdict(record))
    write_json(path, FORMAT, content)


def load_results(path: Path) -> list[Record]:
    try:
        content = read_json(path, FORMAT)
        return [Record(**record) for record in content["results"] + content.get("controls", [])]
    except (KeyError, TypeError) as error:
        raise WicexpError(f"{path} is damaged, or wicexp did not write it.") from error
