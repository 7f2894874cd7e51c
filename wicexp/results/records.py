"""Result records, and the file results.json that stores them. Tables, plots and W&B are all views of these."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wicexp.errors import WicexpError
from wicexp.io.files import read_json, typed, write_json
from wicexp.results.stats import wilson_interval
from wicexp.results.stored_keys import from_stored, to_stored

FORMAT = 1
"""The version of results.json."""
C_CURVE = "dev/accuracy_at_C="
"""The prefix of the metrics that `C=auto` records for each C that it tries, as in `dev/accuracy_at_C=0.02`."""
SELECTION = "selection"
"""The param that marks a record of nested cross-validation, by having the value `NESTED`."""
NESTED = "nested"
ABOUT_THE_MODEL = ("lm", "finetune", "training")
"""The values of `Record.task` for records that describe the model's training, and not its score on a task."""
TITLES = {
    "wic": "WiC",
    "mcl_wic": "MCL-WiC",
    "pairs": "Your pairs",
    "sample_pairs": "Model-labelled sample, not WiC",
    "imdb": "IMDB",
    "texts": "Your texts",
}
"""The titles of the tasks that do not define a title."""

Params = dict[str, Any]
"""The settings that set one system apart from the others. A task of the user's may put any of JSON's types here."""


@dataclass
class Record:
    """The metrics of one system on one task. A system is one way to score an encoder, or a baseline.

    Attributes:
        task: The task's name, such as "wic".
        params: What sets the system apart, such as `{"state": "hidden", "similarity": "cosine"}`. A baseline has its
            name under the key "control".
        metrics: The values, under names such as "test/accuracy". They are shares, and not percentages. A main
            metric comes with the ends of its 95% interval, as in "test/accuracy_low", and with "test/n".
        chosen: Whether this is the task's reported system: the one selected on dev, or the first if there is no dev.
    """

    task: str
    params: Params
    metrics: dict[str, float]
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
    def is_control(self) -> bool:
        """Whether the record belongs to a baseline, which is never selected."""
        return "control" in self.params

    @property
    def is_scored(self) -> bool:
        """Whether the record has a task's main metric. The others describe the model's training and perplexity."""
        return self.task not in ABOUT_THE_MODEL

    @property
    def is_subset(self) -> bool:
        """Whether the record scores another record's system on only some items, such as the items of one language."""
        return "subset" in self.params

    @property
    def is_nested(self) -> bool:
        """Whether the record's dev score comes from selecting among the other records by nested cross-validation.

        The record's other params then describe the system that is selected on all the items.
        """
        return self.params.get(SELECTION) == NESTED

    def row(self) -> dict[str, Any]:
        """Flatten the record into one row of a table.

        Returns:
            A dictionary with "task", each param, "chosen" and each metric.
        """
        return {"task": self.task, **self.params, "chosen": self.chosen, **self.metrics}


@dataclass
class Published:
    """A score that someone else has published on a task. Its fields are the keys under `published` in a task's YAML.

    Attributes:
        system: The name of the system.
        figure: The system's value of the task's main metric.
        supervision: The labelled data that the system learned from.
        split: The split that the score is on.
        source: Where the score was published.
    """

    system: str
    figure: float
    supervision: str = ""
    split: str = "test"
    source: str = ""

    @property
    def details(self) -> str:
        """The facts that a reader must know before comparing another score with the published score."""
        details = [self.supervision] if self.supervision else []
        details.append(f"on {self.split}")
        if self.source:
            details.append(f"from {self.source}")
        return "; ".join(details)


@dataclass(frozen=True)
class TaskInfo:
    """What a report must know of a task, so that it needs none of the task's code.

    Attributes:
        title: The task's name in tables.
        metric: The name of the main metric.
        higher_is_better: The direction of the main metric.
        in_percent: Whether tables show the main metric as a percentage.
        kind: The registered kind of task that draws its plots, if there is one.
        path: Where the user's own data is, if the task scored any.
        digest: A hash of the data that was scored.
        published: Other people's scores on the same data.
        words_per_second: The encoder's speed in the selected state, where the run measured it.
        left_out: The number of each kind of thing in the data that the task did not use.
        caveats: Sentences that say why this encoder's scores on the task cannot be taken at face value.
        is_stand_in: Whether the built-in sample was scored because the benchmark could not be had.
    """

    title: str
    metric: str = "accuracy"
    higher_is_better: bool = True
    in_percent: bool = True
    kind: str | None = None
    path: str | None = None
    digest: str | None = None
    published: list[Published] = field(default_factory=list)
    words_per_second: float | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    is_stand_in: bool = False

    @classmethod
    def implied(cls, task: str) -> "TaskInfo":
        """Describe a task whose results were stored without a description. All such results are accuracies."""
        kind = "imdb" if task in ("imdb", "texts") else "pairs"
        return cls(TITLES.get(task, task), kind=kind)


def accuracy_metrics(split: str, right: int, n: int) -> dict[str, float]:
    """Return the accuracy of `right` answers out of `n` on a split, with its 95% Wilson interval and its n."""
    accuracy = right / n
    low, high = wilson_interval(accuracy, n)
    return {
        f"{split}/accuracy": accuracy,
        f"{split}/accuracy_low": low,
        f"{split}/accuracy_high": high,
        f"{split}/n": n,
    }


# Each stored key, in the file's order, with the attribute that it holds. Attributes may be renamed, and keys may not.
_RECORD_KEYS = {"task": "task", "params": "params", "metrics": "metrics", "chosen": "chosen"}
_PUBLISHED_KEYS = {
    "system": "system",
    "figure": "figure",
    "supervision": "supervision",
    "split": "split",
    "source": "source",
}
_TASK_INFO_KEYS = {
    "title": "title",
    "metric": "metric",
    "higher_is_better": "higher_is_better",
    "in_percent": "in_percent",
    "kind": "kind",
    "path": "path",
    "digest": "digest",
    "published": "published",
    "words_per_second": "words_per_second",
    "left_out": "left_out",
    "caveats": "caveats",
    "is_stand_in": "is_stand_in",
}


def encode_record(record: Record) -> dict[str, object]:
    """Return a record as results.json stores it."""
    return to_stored(record, _RECORD_KEYS)


def decode_records(stored: object, path: Path) -> list[Record]:
    """Check and convert a list of stored records. `path` names their file in the message if they are damaged."""
    entries = typed(stored, list[dict[str, Any]], path, "results")
    arguments = [from_stored(entry, _RECORD_KEYS) for entry in entries]
    # This only checks the types. Its result is not used, since it would turn counts into floats.
    typed(arguments, list[Record], path, "results")
    return [Record(**record) for record in arguments]


def encode_task_info(info: TaskInfo) -> dict[str, object]:
    """Return a task's description as results.json stores it."""
    stored = to_stored(info, _TASK_INFO_KEYS)
    stored["published"] = [to_stored(score, _PUBLISHED_KEYS) for score in info.published]
    return stored


def decode_task_info(stored: object, path: Path) -> TaskInfo:
    """Check and convert a task's stored description. `path` names its file in the message if it is damaged."""
    entry = typed(stored, dict[str, Any], path, "tasks")
    published = typed(entry.get("published", []), list[dict[str, Any]], path, "tasks.published")
    arguments = from_stored(entry, _TASK_INFO_KEYS)
    arguments["published"] = [from_stored(score, _PUBLISHED_KEYS) for score in published]
    return typed(arguments, TaskInfo, path, "tasks")


def save_results(path: Path, records: list[Record], tasks: dict[str, TaskInfo] | None = None) -> None:
    """Write results.json. The baselines are kept apart from the model's records, so that no script confuses them."""
    content: dict[str, object] = {"results": [encode_record(record) for record in records if not record.is_control]}
    baselines = [encode_record(record) for record in records if record.is_control]
    if baselines:
        content["controls"] = baselines
    if tasks:
        content["tasks"] = {name: encode_task_info(info) for name, info in tasks.items()}
    write_json(path, FORMAT, content)


def load_results(path: Path) -> list[Record]:
    """Read the records of results.json: the model's own, and then the baselines'."""
    content = read_json(path, FORMAT)
    try:
        stored = content["results"] + content.get("controls", [])
    except (KeyError, TypeError) as error:
        raise WicexpError(f"{path} is damaged, or wicexp did not write it.") from error
    return decode_records(stored, path)


def load_task_infos(path: Path) -> dict[str, TaskInfo]:
    """Read each task's description from results.json. The files of the first releases have none."""
    stored = typed(read_json(path, FORMAT).get("tasks", {}), dict[str, Any], path, "tasks")
    return {task: decode_task_info(info, path) for task, info in stored.items()}
