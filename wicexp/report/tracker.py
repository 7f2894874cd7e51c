"""Weights & Biases. It never prompts, and its failure costs nothing but the W&B log."""

import logging
import netrc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wicexp.config import LoggerConfig
from wicexp.results import Record

log = logging.getLogger(__name__)

_INIT_TIMEOUT = 30


class Tracker:
    """Without a W&B run, every method does nothing."""

    def __init__(self) -> None:
        self._run: Any = None

    def start(self, logger: LoggerConfig, folder: Path, run_id: str, job_type: str, config: dict[str, Any]) -> None:
        mode: Any = choose_mode(logger)
        if logger.name == "none" or mode == "disabled":
            return
        if mode == "offline":
            os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        with self._guard():
            import wandb

            self._run = wandb.init(
                project=logger.project,
                entity=logger.entity,
                dir=folder.resolve(),
                id=run_id,
                name="/".join(folder.parts[-2:]),
                job_type=job_type,
                mode=mode,
                resume="allow" if mode == "online" else None,
                settings=wandb.Settings(silent=True, console="off", init_timeout=_INIT_TIMEOUT),
            )
            self._run.config.update(config, allow_val_change=True)
            # A step of our own, since a resumed run repeats those after its checkpoint, and W&B's may only rise.
            for pattern in ("train/*", "valid/*"):
                self._run.define_metric(pattern, step_metric="step")
            log.info(f"W&B: {self._run.url if mode == 'online' else f'offline, in {folder}/wandb'}")

    def log_step(self, step: int, metrics: dict[str, float]) -> None:
        if self._run:
            with self._guard():
                self._run.log({"step": step, **metrics})

    def log_results(self, records: list[Record]) -> None:
        """Each row under its own name, and the row that won on dev also under the plain names."""
        if not self._run:
            return
        values: dict[str, Any] = {}
        for record in records:
            if record.task == "lm" or record.chosen:
                values |= record.metrics
            if record.chosen:
                values |= {f"chosen/{name}": value for name, value in ({"task": record.task} | record.params).items()}
            if record.task != "lm":
                row = "_".join(str(value) for value in record.params.values() if value is not None)
                values |= {f"{record.task}/{row}/{name}": value for name, value in record.metrics.items()}
        with self._guard():
            self._run.summary.update(values)

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        run, self._run = self._run, None
        if run:
            with self._guard():
                run.finish(exit_code=int(kind is not None))

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning(f"W&B failed, so this run goes on without it: {error}")
            self.__exit__(type(error))


def choose_mode(logger: LoggerConfig) -> str:
    """Online only with credentials at hand, since W&B would otherwise ask for them."""
    wanted = os.environ.get("WANDB_MODE", "auto") if logger.mode == "auto" else logger.mode
    if wanted in ("offline", "dryrun", "disabled"):
        return "disabled" if wanted == "disabled" else "offline"
    if _is_logged_in():
        return "online"
    if wanted == "online":
        log.warning("You are not logged in to W&B, so this run logs offline. To log in: wandb login")
    return "offline"


def _is_logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    host = urlsplit(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    try:
        return host in netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
    except (OSError, netrc.NetrcParseError):
        return False
