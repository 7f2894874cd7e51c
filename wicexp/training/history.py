"""What a run shows of itself as it trains: metrics.csv and the progress bar."""

import csv
import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from tqdm import tqdm

from wicexp.errors import WicexpError
from wicexp.io.files import write_text
from wicexp.training.control import Report, RunControl
from wicexp.training.schedule import Limits

log = logging.getLogger(__name__)

_TRAINING_COLUMNS = ["step", "train/loss", "train/lr", "train/tokens", "train/seconds", "train/tokens_per_s"]


class History(Logger):
    """The Lightning logger that passes whatever is logged on to a run's listeners, under the optimiser's step."""

    trainer: Trainer

    def __init__(self, listeners: Sequence[Report], loggers: Sequence[Logger]) -> None:
        super().__init__()
        self.listeners, self._loggers = list(listeners), loggers

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, *arguments: Any, **options: Any) -> None:
        """The run folder has them, in config.yaml."""

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        if logged := {name: float(value) for name, value in metrics.items() if name != "epoch"}:
            for listener in self.listeners:
                listener(self.trainer.global_step, logged)

    def report(self, step: int, metrics: dict[str, float]) -> None:
        """Take what does not come through `self.log`, which the other loggers would not see."""
        for listener in self.listeners:
            listener(step, metrics)
        for logger in self._loggers:
            logger.log_metrics(metrics, step)


class MetricsFile:
    """Rows after `first_step` are dropped on opening: a resumed run is about to take those steps again."""

    def __init__(self, path: Path, valid_name: str, first_step: int) -> None:
        self._path, self._columns, self._has_failed = path, [*_TRAINING_COLUMNS, valid_name, "valid/tokens"], False
        rows = self._rows() if path.exists() and first_step else []
        self._write([row for row in rows if row.get("step", "").isdigit() and int(row["step"]) <= first_step])

    def add(self, step: int, metrics: dict[str, float]) -> None:
        row = {"step": step, **metrics}
        try:
            if row.keys() - set(self._columns):
                self._write([*self._rows(), row])
                return
            with self._path.open("a", encoding="utf-8", newline="") as file:
                csv.DictWriter(file, self._columns, lineterminator="\n").writerow(row)
        except (OSError, WicexpError) as error:
            if not self._has_failed:
                log.warning(f"Cannot add to {self._path}: {getattr(error, 'strerror', error)}. Training goes on.")
            self._has_failed = True

    def _rows(self) -> list[dict[str, Any]]:
        """A last line without its end was cut short by a kill."""
        rows = csv.DictReader(self._path.read_text("utf-8", "replace").split("\n")[:-1])
        return [{name: value for name, value in row.items() if name and value} for row in rows]

    def _write(self, rows: list[dict[str, Any]]) -> None:
        """Write the file anew, with a column for each metric that has come up."""
        self._columns = list(dict.fromkeys([*self._columns, *(name for row in rows for name in row)]))
        writer = csv.DictWriter(text := io.StringIO(), self._columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self._path, text.getvalue())


class Progress(Callback):
    """A bar over the whole run, by steps or by time. Away from a terminal, a line for each twentieth."""

    def __init__(self, control: RunControl, limits: Limits) -> None:
        self._control, self._limits = control, limits
        self._bar: Any = None
        self._latest: dict[str, str] = {}
        self._twentieths = 0

    def note(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            if name.endswith("/loss"):
                self._latest[name.removeprefix("train/").replace("/", " ")] = f"{value:.2f}"
            elif name.endswith("/accuracy"):
                self._latest[name.replace("/", " ")] = f"{value:.1%}"
            elif name.endswith("perplexity"):
                self._latest[name.replace("/", " ").replace("_perplexity", "-perplexity")] = f"{value:.1f}"

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        done = self._limits.progress(trainer.global_step, self._control.seconds)
        self._bar = tqdm(total=1.0, initial=done, bar_format=layout, disable=None, smoothing=0, mininterval=0.5)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if not self._control.seconds:
            return
        done = self._limits.progress(trainer.global_step, self._control.seconds)
        facts = [
            f"step {trainer.global_step:,}",
            f"{self._control.tokens / self._control.seconds:,.0f} tokens/s",
        ]
        status = ", ".join(facts + [f"{name} {value}" for name, value in self._latest.items()])
        if not self._bar.disable:
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.n = done
            self._bar.update(0)
        elif int(20 * done) > self._twentieths:
            self._twentieths = int(20 * done)
            log.info(f"Training {done:4.0%}, {status}")

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._bar.close()

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        batches = int(sum(trainer.num_sanity_val_batches if trainer.sanity_checking else trainer.num_val_batches))
        self._checking = tqdm(total=batches, desc="Validating", unit="batch", leave=False, disable=None, delay=1)

    def on_validation_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self._checking.update()

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._checking.close()
