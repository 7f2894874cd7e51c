"""What a run shows of itself as it trains: metrics.csv and the progress bar."""

import csv
import logging
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from tqdm import tqdm

from wicexp.io.files import write_text
from wicexp.training.control import RunControl
from wicexp.training.schedule import Limits

log = logging.getLogger(__name__)

_TRAINING_COLUMNS = ["step", "train/loss", "train/lr", "train/tokens", "train/seconds", "train/tokens_per_s"]


class MetricsFile:
    """Rows after `first_step` are dropped on opening: a resumed run is about to take those steps again."""

    def __init__(self, path: Path, valid_name: str, first_step: int) -> None:
        self._path, self._columns = path, [*_TRAINING_COLUMNS, valid_name, "valid/tokens"]
        rows = path.read_text(encoding="utf-8").split("\n")[1:-1] if path.exists() and first_step else []
        kept = [row for row in rows if (step := row.partition(",")[0]).isdigit() and int(step) <= first_step]
        write_text(path, "".join(f"{row}\n" for row in [",".join(self._columns), *kept]))
        self._has_failed = False

    def add(self, step: int, metrics: dict[str, float]) -> None:
        try:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, self._columns, extrasaction="ignore", lineterminator="\n")
                writer.writerow({"step": step, **metrics})
        except OSError as error:
            if not self._has_failed:
                log.warning(f"Cannot add to {self._path}: {error.strerror}. Training goes on.")
            self._has_failed = True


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
            elif name.endswith("perplexity"):
                self._latest[name.replace("/", " ").replace("_perplexity", "-perplexity")] = f"{value:.1f}"

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        done = self._limits.progress(trainer.global_step, self._control.seconds)
        self._bar = tqdm(total=1.0, initial=done, bar_format=layout, disable=None, smoothing=0, mininterval=0.5)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if not batch.ends_step:
            return
        done = self._limits.progress(trainer.global_step, self._control.seconds)
        facts = [f"step {trainer.global_step:,}", f"{self._control.tokens / self._control.seconds:,.0f} tokens/s"]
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
        batches = int(sum(trainer.num_val_batches))
        self._checking = tqdm(total=batches, desc="Validating", unit="batch", leave=False, disable=None, delay=1)

    def on_validation_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self._checking.update()

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._checking.close()
