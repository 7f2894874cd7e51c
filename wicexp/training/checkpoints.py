"""Write checkpoints atomically, and find the newest undamaged checkpoint."""

import errno
import io
import logging
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.plugins import TorchCheckpointIO
from typing_extensions import override

from wicexp.data.corpus.shards import Corpus
from wicexp.errors import WicexpError
from wicexp.io.drafts import atomic_file
from wicexp.io.files import is_whole_zip
from wicexp.training.lightning_internals import CheckpointContent, with_counters_from_step

log = logging.getLogger(__name__)

FORMAT = 1
CONTROL_KEY = "RunControl"
"""The key in `checkpoint["callbacks"]` under which `RunControl` stores the tokens and the seconds so far."""
_FORMAT_KEY = "wicexp_format"
_STEP_DIGITS = 9
_PICKLING_ERRORS = (pickle.PicklingError, AttributeError, TypeError)


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint on disk, and how far its run had come."""

    path: Path
    step: int
    seconds: float
    ends_early: bool = False
    """Whether a callback, such as EarlyStopping, ended the training here."""


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's checkpoint plugin, changed to write atomically and to keep only the newest `keep` checkpoints.

    A failure goes into `error` and is not raised, since the other ranks are waiting for the rank that writes.
    """

    def __init__(self, keep: int, steps_per_epoch: int, accumulate: int) -> None:
        super().__init__()
        self._keep = keep
        self._steps_per_epoch = steps_per_epoch
        self._accumulate = accumulate
        self._warnings: set[str] = set()
        self.error: str | None = None

    @override
    def save_checkpoint(self, checkpoint: CheckpointContent, path: str | Path, storage_options: object = None) -> None:
        path = Path(path)
        content = self._with_plain_hyperparameters(checkpoint) | {_FORMAT_KEY: FORMAT}
        try:
            for draft in path.parent.glob(".*.tmp"):
                draft.unlink()
            with atomic_file(path) as file:
                _write(content, file)
            self._warn_if_unloadable(path)
            self._delete_old_checkpoints(path)
        except (WicexpError, OSError) as error:
            self.error = f"{error} Free some space and repeat the command."
        except _PICKLING_ERRORS as error:
            self.error = (
                f"The checkpoint cannot be written: {error}. What a module, an optimiser or a callback saves must be "
                "made of plain types and tensors."
            )

    @override
    def load_checkpoint(
        self, path: str | Path, map_location: object = None, weights_only: bool | None = None
    ) -> CheckpointContent:
        checkpoint = super().load_checkpoint(path, weights_only=weights_only)
        return with_counters_from_step(checkpoint, self._steps_per_epoch, self._accumulate)

    def _with_plain_hyperparameters(self, checkpoint: CheckpointContent) -> CheckpointContent:
        """Leave out the module's arguments that `weights_only=True` would refuse. Resuming needs no arguments."""
        key = LightningModule.CHECKPOINT_HYPER_PARAMS_KEY
        if key not in checkpoint:
            return checkpoint
        kept = {}
        for name, value in checkpoint[key].items():
            if isinstance(value, Corpus):
                continue
            if _loads_safely(value):
                kept[name] = value
            else:
                self._warn_once(
                    f"Checkpoints leave out the hyperparameter {name}, a {type(value).__name__}, since they hold only "
                    f"plain types and tensors. The run resumes without it, but load_from_checkpoint needs {name}=..."
                )
        return checkpoint | {key: kept}

    def _warn_if_unloadable(self, path: Path) -> None:
        try:
            _read(path)
        except pickle.UnpicklingError:
            self._warn_once(f"This run will not be able to resume. Its checkpoint {_why_unloadable(path)}")

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            log.warning(message)

    def _delete_old_checkpoints(self, path: Path) -> None:
        """Keep the checkpoint at `path` and the `keep - 1` checkpoints before it, and delete the earlier ones."""
        paths = _checkpoint_paths(path.parent)
        if path not in paths:  # A user's ModelCheckpoint deletes its old files itself.
            return
        paths_up_to_new = paths[: paths.index(path) + 1]
        for older in paths_up_to_new[: -self._keep]:
            older.unlink()


def checkpoint_path(folder: Path, step: int) -> Path:
    """Return the path of the checkpoint that is saved after this many steps."""
    return folder / f"step-{step:0{_STEP_DIGITS}}.ckpt"


def newest_checkpoint(folder: Path) -> Checkpoint | None:
    """Return the newest undamaged checkpoint in the folder, or None if none was ever saved."""
    paths = _checkpoint_paths(folder)
    for path in reversed(paths):
        checkpoint = _inspect(path)
        if checkpoint:
            return checkpoint
        log.warning(f"{path} is damaged, so it is skipped.")
    if paths:
        raise WicexpError(f"Every checkpoint in {folder} is damaged. Restore one, or start again in a new run_dir.")
    return None


def _checkpoint_paths(folder: Path) -> list[Path]:
    """List the run's own checkpoints, oldest first."""
    return sorted(folder.glob("step-" + "[0-9]" * _STEP_DIGITS + ".ckpt"))


def _inspect(path: Path) -> Checkpoint | None:
    """Read how far a checkpoint's run had come. A damaged file gives None."""
    # Loading alone would not notice a changed byte: PyTorch writes checksums but never reads them.
    if not is_whole_zip(path):
        return None
    try:
        content = _read(path)
        version = content[_FORMAT_KEY]
    except pickle.UnpicklingError as error:
        raise WicexpError(f"The run cannot resume. {path} {_why_unloadable(path)}") from error
    except (OSError, EOFError, RuntimeError, KeyError, ValueError):
        return None
    if version > FORMAT:
        raise WicexpError(f"{path} has format {version}; this wicexp reads up to {FORMAT}. Upgrade wicexp.")
    control = content["callbacks"][CONTROL_KEY]
    return Checkpoint(path, content["global_step"], control["seconds"], ends_early=control.get("ends_early", False))


def _write(content: CheckpointContent, file: BinaryIO) -> None:
    try:
        torch.save(content, file)
    except RuntimeError as error:
        # PyTorch's zip writer fails again as it closes, which hides the real cause.
        raise error.__context__ or OSError(errno.EIO, str(error)) from None


def _read(path: Path) -> CheckpointContent:
    """Open a checkpoint without running code from it, and without reading its tensors."""
    return torch.load(path, map_location="cpu", weights_only=True, mmap=True)


def _loads_safely(value: object) -> bool:
    """Return whether a value can be saved, and then loaded with `weights_only=True`."""
    buffer = io.BytesIO()
    try:
        torch.save(value, buffer)
        buffer.seek(0)
        torch.load(buffer, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, *_PICKLING_ERRORS):
        return False
    return True


def _why_unloadable(path: Path) -> str:
    """Explain why `weights_only=True` refuses a checkpoint, as "holds CLASS, ..." to follow the checkpoint's name."""
    try:
        names = sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path))
    except pickle.UnpicklingError:
        names = []
    return (
        f"holds {', '.join(names) or 'an object'}, and only plain types and tensors are loaded. Save those instead in "
        "your module or callback, or allow the class there with torch.serialization.add_safe_globals."
    )
