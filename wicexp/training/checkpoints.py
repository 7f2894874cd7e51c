"""Checkpoints that are whole or absent."""

import errno
import logging
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytorch_lightning
import torch
from pytorch_lightning.plugins import TorchCheckpointIO

from wicexp.errors import WicexpError
from wicexp.io.drafts import atomic_file
from wicexp.io.files import is_whole_zip

log = logging.getLogger(__name__)

FORMAT = 1
CONTROL_KEY = "RunControl"
"""Under which a checkpoint has the tokens and the seconds so far."""
_FORMAT_KEY = "wicexp_format"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    step: int
    seconds: float
    ends_early: bool = False
    """Whether a callback, such as EarlyStopping, ended the training here."""


class AtomicCheckpointIO(TorchCheckpointIO):
    """Keeps a failure in `error` instead of raising it, since the other ranks are waiting for this one."""

    def __init__(self, keep: int, steps_per_epoch: int | None = None, accumulate: int = 1) -> None:
        super().__init__()
        self._keep, self._steps_per_epoch, self._accumulate = keep, steps_per_epoch, accumulate
        self.error: str | None = None

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        path = Path(path)
        try:
            for draft in path.parent.glob(".*.tmp"):
                draft.unlink()
            with atomic_file(path) as file:
                try:
                    torch.save(checkpoint | {_FORMAT_KEY: FORMAT}, file)
                except RuntimeError as error:
                    # PyTorch's zip writer fails again as it closes, which hides the real cause.
                    raise error.__context__ or OSError(errno.EIO, str(error)) from None
            if path in (saved := _saved(path.parent)):  # A user's ModelCheckpoint looks after its own files.
                for older in saved[: saved.index(path) + 1][: -self._keep]:
                    older.unlink()
        except (WicexpError, OSError) as error:
            self.error = str(error)

    def load_checkpoint(self, path: Any, *arguments: Any, **options: Any) -> dict[str, Any]:
        """Lightning's counters are worked out anew from the step, which alone decides the next batch.

        So it does not matter in which hook a checkpoint was saved, and the release's open too: it counted one
        endless epoch, and for word2vec it saved no counters at all.
        """
        saved = super().load_checkpoint(path, *arguments, **options)
        if not self._steps_per_epoch:
            return saved
        usual = {
            "pytorch-lightning_version": pytorch_lightning.__version__,
            "optimizer_states": [],
            "lr_schedulers": [],
        }
        epoch, step_in_epoch = divmod(step := saved["global_step"], self._steps_per_epoch)
        loop = saved.get("loops", {}).get("fit_loop") or _fresh_loop()
        loop["epoch_loop.state_dict"]["_batches_that_stepped"] = step
        loop["epoch_loop.batch_progress"]["is_last_batch"] = False
        _count(loop["epoch_progress"], epoch, epoch)
        _count(loop["epoch_loop.batch_progress"], step * self._accumulate, step_in_epoch * self._accumulate)
        _count(loop["epoch_loop.val_loop.batch_progress"], 0, 0)
        for counter in loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"].values():
            _count(counter, step, step_in_epoch)
        return usual | saved | {"epoch": epoch, "loops": {"fit_loop": loop}}


def _fresh_loop() -> dict[str, Any]:
    return pytorch_lightning.Trainer(accelerator="cpu", barebones=True).fit_loop.state_dict()


def _count(progress: dict[str, Any], total: int, current: int) -> None:
    progress |= {
        "total": dict.fromkeys(progress["total"], total),
        "current": dict.fromkeys(progress["current"], current),
    }


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"step-{step:09}.ckpt"


def newest_checkpoint(folder: Path) -> Checkpoint | None:
    """The newest one that is undamaged, or None if none was ever saved."""
    saved = _saved(folder)
    for path in reversed(saved):
        if checkpoint := _inspect(path):
            return checkpoint
        log.warning(f"{path} is damaged, so it is passed over.")
    if saved:
        raise WicexpError(f"Every checkpoint in {folder} is damaged. Restore one, or start again in a new run_dir.")
    return None


def _saved(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-" + "[0-9]" * 9 + ".ckpt"))


def _inspect(path: Path) -> Checkpoint | None:
    # Loading alone would not notice a changed byte: PyTorch writes checksums but never reads them.
    if not is_whole_zip(path):
        return None
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        version = content[_FORMAT_KEY]
    except (pickle.UnpicklingError, OSError, EOFError, RuntimeError, KeyError, ValueError):
        return None
    if version > FORMAT:
        raise WicexpError(f"{path} has format {version}; this wicexp reads up to {FORMAT}. Upgrade wicexp.")
    control = content["callbacks"][CONTROL_KEY]
    return Checkpoint(path, content["global_step"], control["seconds"], control.get("ends_early", False))
