"""Checkpoints that are whole or absent."""

import errno
import logging
import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.plugins import TorchCheckpointIO

from wicexp.errors import WicexpError
from wicexp.io.files import atomic_file

log = logging.getLogger(__name__)

FORMAT = 1
_FORMAT_KEY = "wicexp_format"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    step: int
    seconds: float


class AtomicCheckpointIO(TorchCheckpointIO):
    """Keeps a failure in `error` instead of raising it, since the other ranks are waiting for this one."""

    def __init__(self, keep: int) -> None:
        super().__init__()
        self._keep = keep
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
            for older in [other for other in _saved(path.parent) if _step(other) <= _step(path)][: -self._keep]:
                older.unlink()
        except (WicexpError, OSError) as error:
            self.error = str(error)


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


def _step(path: Path) -> int:
    return int(path.stem.removeprefix("step-"))


def _inspect(path: Path) -> Checkpoint | None:
    try:
        # Loading alone would not notice a changed byte: PyTorch writes checksums but never reads them.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                return None
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        version = content[_FORMAT_KEY]
    except (zipfile.BadZipFile, pickle.UnpicklingError, OSError, EOFError, RuntimeError, KeyError, ValueError):
        return None
    if version > FORMAT:
        raise WicexpError(f"{path} has format {version}; this wicexp reads up to {FORMAT}. Upgrade wicexp.")
    return Checkpoint(path, content["global_step"], content["callbacks"]["RunControl"]["seconds"])
