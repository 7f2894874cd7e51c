"""The log that goes to a Lightning logger, and the choice between that and W&B."""

from collections.abc import Sequence
from pathlib import Path

from typing_extensions import override

from wicexp.components.component import Component
from wicexp.errors import WicexpError
from wicexp.report.tracking.base import RunDescription, RunLog, summary_values
from wicexp.report.tracking.wandb_run import LoggerConfig, WandbLog
from wicexp.results.stored_runs import Run


def new_run_log(logger: LoggerConfig | Component, folder: Path) -> RunLog:
    """Return the log that the setting `logger` asks for. It writes nothing into the run folder until it is started."""
    if isinstance(logger, Component):
        return LightningLog(logger, folder)
    return WandbLog(logger, folder)


class LightningLog(RunLog):
    """This log goes to any Lightning logger. A logger that takes a `save_dir` is given the run folder."""

    def __init__(self, component: Component, folder: Path) -> None:
        from pytorch_lightning.loggers import Logger

        from wicexp.training.trainer import refuse_other_lightning

        defaults = {"save_dir": str(folder)} if component.takes("save_dir") else {}
        try:
            logger = component.build(**defaults)
        except ModuleNotFoundError as error:  # Lightning's loggers look for their libraries as they are made.
            cause = " ".join(str(error).split())
            raise WicexpError(f"The logger {component.name} lacks a library: {cause}") from error
        if not isinstance(logger, Logger):
            refuse_other_lightning(type(logger), f"The logger {component.name}")
            raise WicexpError(f"The logger {component.name} is not a subclass of pytorch_lightning.loggers.Logger.")
        self._logger = logger
        self.loggers = (logger,)

    @override
    def start(self, description: RunDescription) -> None:
        self._logger.log_hyperparams(description.flat_settings)

    @override
    def log_step(self, step: int, metrics: dict[str, float]) -> None:
        self._logger.log_metrics(metrics, step)

    @override
    def log_runs(self, runs: Sequence[Run]) -> None:
        values = summary_values(runs)
        # The selected params are not numbers, and the validation metrics are in the history already.
        metrics = {name: value for name, value in values.items() if not name.startswith(("chosen/", "valid/"))}
        self._logger.log_metrics(metrics, step=int(values.get("train/steps", 0)))

    @override
    def close(self, *, has_failed: bool) -> None:
        from pytorch_lightning.loggers import WandbLogger

        self._logger.save()
        self._logger.finalize("failed" if has_failed else "success")
        if isinstance(self._logger, WandbLogger):  # Otherwise the next job of a sweep would log into this run.
            self._logger.experiment.finish()
