"""Result records. Tables, JSON and W&B are all views of these."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from wicexp.errors import WicexpError
from wicexp.io.files import read_json, typed, write_json
from wicexp.results.stats import wilson_interval

FORMAT = 1
C_CURVE = "dev/accuracy_at_C="
"""Where C was chosen on dev, each value that was tried has a metric of this name and that value."""
SELECTION, NESTED = "selection", "nested"
"""The param that marks a record of nested cross-validation, and its value."""
ABOUT_THE_MODEL = ("lm", "finetune", "training")
TITLES = {
    "wic": "WiC",
    "mcl_wic": "MCL-WiC",
    "pairs": "Your pairs",
    "sample_pairs": "Model-labelled sample, not WiC",
    "imdb": "IMDB",
    "texts": "Your texts",
}
"""For the tasks that give no title themselves."""


@dataclass
class Record:
    task: str
    params: dict[str, Any]
    metrics: dict[str, float]
    """Named split/metric."""
    chosen: bool = False

    @property
    def state(self) -> str | None:
        """The encoder's state that was scored, if the task has one."""
        return self.params.get("state")

    @property
    def similarity(self) -> str | None:
        """The name of the similarity that was scored, if the task has one."""
        return self.params.get("similarity")

    @property
    def control(self) -> str | None:
        """The name of the baseline that this record belongs to, or None for the model's own records."""
        return self.params.get("control")

    @property
    def subset(self) -> str | None:
        """The name of the items that were scored, such as a language, or None for all of them."""
        return self.params.get("subset")

    @property
    def is_scored(self) -> bool:
        """Whether it has a task's main metric. The others tell of the model itself: its training and perplexity."""
        return self.task not in ABOUT_THE_MODEL

    @property
    def is_subset(self) -> bool:
        """Whether it tells of another record's system on some of the items, such as those of one language."""
        return "subset" in self.params

    @property
    def is_nested(self) -> bool:
        """Whether its figure on dev is that of selecting among the other records, by nested cross-validation.

        Its other params are then those of the system that is selected on all the items.
        """
        return self.params.get(SELECTION) == NESTED

    def row(self) -> dict[str, Any]:
        return {"task": self.task, **self.params, "chosen": self.chosen, **self.metrics}


@dataclass
class Published:
    system: str
    figure: float
    """Its main metric."""
    supervision: str = ""
    """The labelled data that the system learned from."""
    split: str = "test"
    source: str = ""

    @property
    def details(self) -> str:
        """What a reader must know before setting another figure beside this one."""
        return "; ".join(filter(None, [self.supervision, f"on {self.split}", self.source and f"from {self.source}"]))


@dataclass(frozen=True)
class TaskInfo:
    """What a report must know of a task, so that it needs none of the task's code."""

    title: str
    metric: str = "accuracy"
    higher_is_better: bool = True
    in_percent: bool = True
    kind: str | None = None
    """The registered kind that draws its plots."""
    path: str | None = None
    digest: str | None = None
    published: list[Published] = field(default_factory=list)
    words_per_second: float | None = None
    """The encoder's speed in the state that was chosen, where the run measured it."""
    left_out: dict[str, int] = field(default_factory=dict)
    """The number of each kind of thing in the data that the task did not use."""
    caveats: list[str] = field(default_factory=list)
    """Sentences that say why this encoder's figures on the task cannot be taken at face value."""
    is_stand_in: bool = False
    """Whether the built-in sample was scored because the benchmark could not be had."""

    @classmethod
    def implied(cls, task: str) -> "TaskInfo":
        """For results that were stored without one, all of which are accuracies."""
        return cls(TITLES.get(task, task), kind="imdb" if task in ("imdb", "texts") else "pairs")


def accuracy_metrics(split: str, right: int, n: int) -> dict[str, float]:
    """An accuracy with its n and its 95% Wilson interval."""
    low, high = wilson_interval(right / n, n)
    values = {"accuracy": right / n, "accuracy_low": low, "accuracy_high": high, "n": n}
    return {f"{split}/{name}": value for name, value in values.items()}


def save_results(path: Path, records: list[Record], tasks: dict[str, TaskInfo] | None = None) -> None:
    """The controls are kept apart, so that no script takes one for the model."""
    content: dict[str, Any] = {"results": []}
    for record in records:
        content.setdefault("controls" if "control" in record.params else "results", []).append(asdict(record))
    if tasks:
        content["tasks"] = {name: asdict(info) for name, info in tasks.items()}
    write_json(path, FORMAT, content)


def load_results(path: Path) -> list[Record]:
    try:
        content = read_json(path, FORMAT)
        records = content["results"] + content.get("controls", [])
        typed(records, list[Record], path, "results")
        return [Record(**record) for record in records]
    except (KeyError, TypeError) as error:
        raise WicexpError(f"{path} is damaged, or wicexp did not write it.") from error


def load_task_infos(path: Path) -> dict[str, TaskInfo]:
    return typed(read_json(path, FORMAT).get("tasks", {}), dict[str, TaskInfo], path, "tasks")
