"""Show a run's progress in the terminal."""

import logging

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint as CheckpointCallback
from tqdm import tqdm
from typing_extensions import override

from wicexp.training.control import RunControl
from wicexp.training.schedule import Limits

log = logging.getLogger(__name__)

_BAR_FORMAT = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
_LINES_WITHOUT_A_TERMINAL = 20


class RunProgress(CheckpointCallback):
    """A progress bar for the whole run, by steps or by time. If stderr is not a TTY, a line is logged every 5%.

    This callback saves no checkpoints. It subclasses `Checkpoint` only for the order of calls: Lightning calls those
    callbacks last, and the bar must come after `RunControl` to show the loss of the step that has just ended.
    """

    def __init__(self, control: RunControl, limits: Limits) -> None:
        self._control = control
        self._limits = limits
        self._shown_metrics: dict[str, str] = {}
        self._lines_logged = 0

    def update_metrics(self, step: int, metrics: dict[str, float]) -> None:
        """Keep the latest losses, accuracies and perplexities for the bar. `History` calls this as a listener."""
        for name, value in metrics.items():
            label = name.replace("/", " ")
            if name.endswith("/loss"):
                self._shown_metrics[label.removeprefix("train ")] = f"{value:.2f}"
            elif name.endswith("/accuracy"):
                self._shown_metrics[label] = f"{value:.1%}"
            elif name.endswith("perplexity"):
                self._shown_metrics[label.replace("_perplexity", "-perplexity")] = f"{value:.1f}"

    @override
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        fraction_done = self._limits.progress(trainer.global_step, self._control.seconds)
        # With disable=None, tqdm turns the bar off if stderr is not a TTY.
        self._bar = tqdm(
            total=1.0, initial=fraction_done, bar_format=_BAR_FORMAT, disable=None, smoothing=0, mininterval=0.5
        )

    @override
    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: object, batch: object, batch_idx: int
    ) -> None:
        self._show(trainer.global_step)

    @override
    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._show(trainer.global_step)
        self._bar.close()

    @override
    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        batch_counts = trainer.num_sanity_val_batches if trainer.sanity_checking else trainer.num_val_batches
        total = int(sum(batch_counts))
        self._validation_bar = tqdm(total=total, desc="Validating", unit="batch", leave=False, disable=None, delay=1)

    @override
    def on_validation_batch_end(self, *arguments: object, **options: object) -> None:
        self._validation_bar.update()

    @override
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validation_bar.close()

    def _show(self, step: int) -> None:
        """Update the bar or, without a TTY, log a line if the run has advanced by another 5%."""
        seconds = self._control.seconds
        if not seconds:
            return
        fraction_done = self._limits.progress(step, seconds)
        values = [f"step {step:,}", f"{self._control.tokens / seconds:,.0f} tokens/s"]
        values += [f"{label} {value}" for label, value in self._shown_metrics.items()]
        status = ", ".join(values)
        lines_due = int(_LINES_WITHOUT_A_TERMINAL * fraction_done)
        if not self._bar.disable:
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.n = fraction_done
            # Adding 0 redraws the bar at most once in `mininterval` seconds. `refresh()` would redraw at every step.
            self._bar.update(0)
        elif lines_due > self._lines_logged:
            self._lines_logged = lines_due
            log.info(f"Training {fraction_done:4.0%}, {status}")
