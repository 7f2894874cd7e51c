"""What every task offers, and what it is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wicexp.components.component import Component
from wicexp.data.paths import Paths, user_path
from wicexp.data.text.uses import Pair, Use
from wicexp.errors import WicexpError
from wicexp.io.files import files_digest
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.states import states_in
from wicexp.results.metrics import Metric
from wicexp.results.predictions import Predictions, SplitPredictions
from wicexp.results.records import Record
from wicexp.similarity.choice import NEED_LABELS, similarities_in
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.scores import Items, Scores, measure
from wicexp.tasks.vectors import cached_uses, cached_vectors
from wicexp.training.config import EngineConfig

if TYPE_CHECKING:
    from wicexp.models.classifier.classifier import Classifier


@dataclass(frozen=True)
class Outcome:
    records: list[Record]
    similarity: Similarity | None = None
    """The one that was selected on dev, where the task fits any."""
    predictions: Predictions = field(default_factory=dict)
    classifier: "Classifier | None" = None
    title: str | None = None
    metric: Metric | None = None
    """Like the title, only where it differs from the task's own."""
    caveats: list[str] = field(default_factory=list)
    """Sentences that say why the encoder's figures cannot be taken at face value."""


@dataclass
class TaskContext:
    """The run's settings that lie outside the group `task`."""

    paths: Paths = field(default_factory=lambda: Paths(None, None, False))
    seed: int = 0
    state: str = "all"
    similarity: Any = "all"
    """As the setting gives it. For similarity=saved, the model's own."""
    C: Any = "auto"
    control_seed: int | None = None
    """Set in a sweep, which also scores the encoder's weaker relatives."""
    with_baselines: bool = True
    """Whether to score the controls that need no model."""
    is_tuned: bool = False
    """Whether the encoder has learned from labelled pairs."""
    engine: EngineConfig = field(default_factory=EngineConfig)
    run_folder: Path | None = None
    checkpoints: Path | None = None
    report: Callable[[int, dict[str, float]], None] | None = None
    """These four serve a task that trains something itself."""
    won_state: str | None = None
    """The one whose cosine did best on an earlier task of labelled pairs in this run."""
    saved_states: Sequence[str] = ()
    """Those of the model's own similarity."""

    def states(self, encoder: Encoder) -> list[str]:
        """Those that the setting `state` asks for. A control that lacks them gives its own."""
        asked = states_in(self.state)
        return asked if asked and set(asked) <= set(encoder.states) else list(encoder.state_widths)

    def ranked_states(self, encoder: Encoder, *, is_large: bool = False) -> list[str]:
        """For a task whose first system stands: what was asked for, or else what won elsewhere, and then the rest.

        A task that `is_large` takes the rest only if they are few.
        """
        if asked := [state for state in states_in(self.state) if state in encoder.states]:
            return asked[:1]
        if self.won_state in encoder.states:
            return [str(self.won_state)]
        cheap = [state for state in encoder.state_widths if state not in encoder.costly_states]
        first = next((state for state in self.saved_states if state in cheap), encoder.default_state)
        rest = [state for state in (cheap if is_large else encoder.state_widths) if state != first]
        return [first] if is_large and len(rest) > 1 else [first, *rest]

    def plain_similarities(self) -> list[Similarity]:
        """Those asked for that need no labelled pairs. Cosine stands for `all`, and for those that do."""
        asked = [] if self.similarity in ("all", "saved") else similarities_in(self.similarity)
        return [s for s in asked if s.kind not in NEED_LABELS] or similarities_in("cosine")

    def encoders(self, encoder: Encoder) -> list[tuple[dict[str, str], Encoder]]:
        """The encoder and, in a sweep, its controls, each with the params that mark it."""
        return [({}, encoder), *(({"control": name}, control) for name, control in self.controls(encoder).items())]

    def use_vectors(self, encoder: Encoder, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        """For each state, the focus words' (uses, width) vectors, from the cache where it has them."""
        return cached_uses(encoder, uses, states, self.paths.cache_folder)

    def similarities(self) -> list[Similarity]:
        """Those asked for that can score without labelled pairs to fit on. Call one with (pairs, 2, width) vectors."""
        found = [s for s in similarities_in(self.similarity) if s.is_fitted or s.kind not in NEED_LABELS]
        if not found:
            raise WicexpError(f"similarity={self.similarity} needs labelled pairs to fit on. Here, give cosine or dot.")
        # A task with no dev split lets its first system stand, and cosine is the usual choice.
        return sorted(found, key=lambda similarity: self.similarity == "all" and similarity.kind != "cosine")

    def controls(self, encoder: Encoder) -> dict[str, Encoder]:
        return {} if self.control_seed is None else encoder.controls(self.control_seed)

    def vectors(
        self, encoder: Encoder, pairs: Sequence[Pair] | Sequence[Use], states: Sequence[str] | None = None
    ) -> dict[str, Vectors]:
        """Encode the target words of pairs or of single uses, through the cache."""
        states = self.states(encoder) if states is None else states
        uses = [item for item in pairs if isinstance(item, Use)]
        if uses:
            return cached_uses(encoder, uses, states, self.paths.cache_folder)
        return cached_vectors(encoder, [p for p in pairs if isinstance(p, Pair)], states, self.paths.cache_folder)


class Task:
    """A kind of task. Its constructor takes the keys of its YAML file, and only `run` must be written."""

    name: str = ""
    """Of the data set, in records and file names. By default that of the YAML file, or of the class."""
    title: str | None = None
    metric: Metric | str | None = None
    """The main one. Tables, paired tests, plots and W&B follow it."""
    context = TaskContext()
    """A run sets this before it calls `prepare`."""
    part: Component | None = None
    """What it was built from, if it came from YAML."""
    trains = False
    """Whether it trains something itself, under `context.engine`."""
    left_out: Mapping[str, int] = {}
    """Once it is prepared: how many it does not use of each kind of thing, such as "items without a key"."""
    is_stand_in = False
    """Once it is prepared: whether it scores a sample in the place of the benchmark that was asked for."""

    def prepare(self) -> None:
        """Find and check the data, so that a fault there shows before any training."""

    def unused_keys(self) -> Iterable[str]:
        """The settings that have no effect on it, such as C or task.folds, so that a user who gives one is told."""
        return ()

    def scored_uses(self) -> Iterable[Use]:
        """Once it is prepared: those of dev and test, even under task.test=false. Sense tuning leaves them out."""
        return ()

    def digest(self) -> str:
        """Changes whenever the task's data does. By default it covers the files at the attribute `path`."""
        path = user_path(location) if (location := getattr(self, "path", None)) else None
        files = [] if path is None else sorted(path.rglob("*")) if path.is_dir() else [path]
        return files_digest(file for file in files if file.is_file())

    def run(self, encoder: Encoder) -> Outcome | list[Record] | Mapping[str, float]:
        """Return `self.outcome(...)`, for intervals and paired tests. Plain metrics or records do as well."""
        raise WicexpError(f"The task {self.name or type(self).__name__} has no method run(encoder).")

    def outcome(self, items: Mapping[str, Items], systems: Sequence[Scores]) -> Outcome:
        """Measure each system on each split, with a 95% interval, and choose the winner on dev."""
        if self.metric is None:
            raise WicexpError(f"The task {self.name} has no attribute metric. Give it one, such as 'spearman'.")
        records, predictions = measure(self.name, Metric.of(self.metric), items, systems)
        return Outcome(records, predictions=predictions)

    @staticmethod
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, Any]:
        """Matplotlib figures of one system's answers for the report, each under its caption."""
        return {}
