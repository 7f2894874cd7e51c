"""Check the fast step against the plain one, once for each GPU, PyTorch and network.

A fault inside a CUDA graph can leave its process unable to use the GPU, so the check runs in a child process.
"""

import hashlib
import logging
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor

from wicexp.data.corpus.shards import Corpus
from wicexp.data.paths import default_cache_folder
from wicexp.errors import Interrupted, WicexpError
from wicexp.io.files import files_digest, read_json, write_json
from wicexp.models.pretraining.datamodule import CorpusDataModule
from wicexp.nn.devices import first_line, has_triton, is_busy
from wicexp.training.config import DEFAULT_CLIP_NORM
from wicexp.training.processes import run_in_subprocess
from wicexp.training.trainer import concise_lightning

log = logging.getLogger(__name__)

FORMAT = 1
_STEPS = 16
"""This is enough steps for some batch shapes to recur, so the check replays CUDA graphs as well as capturing them."""
_LARGEST_BATCH = 64
_OPTIMIZER_SETTINGS = {
    "adam": {"lr": 0.0003, "embedding_lr": 0.03, "softmax_lr": 0.03, "damping": 0.01},
    "sgd": {"lr": 0.1, "embedding_lr": 0.1, "softmax_lr": 0.1},
}
"""These learning rates replace the run's. They are low, so that rounding alone does not drive two runs apart."""
_LOSS_TOLERANCE = 0.01
_CHANGE_TOLERANCE = 0.3
"""How far a tensor may end from the plain step's, as a share of the way that it has moved. bf16 causes up to 0.1."""
_ROUNDING_OF_WEIGHTS = 1e-6
"""A weight that hardly moves may also differ by this much, which is a few units in the last place of fp32."""
_TIMEOUT_SECONDS = 600
_SECONDS_TO_REMEMBER_A_FAULT = 24 * 3600
"""A fault may lie in one node of a cluster, or in a full disk, so the check is repeated after a day."""
_PACKAGE = Path(__file__).parents[3]


class _Trial(NamedTuple):
    """A short training: each batch's loss, and how far each weight tensor has moved."""

    losses: Tensor
    changes: dict[str, Tensor]


@dataclass(frozen=True)
class StepCheck:
    """All that a child process needs to train a run's network for a few steps."""

    module_class: type[LightningModule]
    hyperparameters: dict[str, Any]
    corpus: Corpus
    device: torch.device
    precision: Any
    clips_gradients: bool
    batch_size: int
    accumulates_gradients: bool
    is_deterministic: bool = False

    @classmethod
    def for_module(cls, module: LightningModule) -> "StepCheck":
        """Describe the check for a `LanguageModel` that is about to train."""
        trainer = module.trainer
        data = trainer.datamodule  # type: ignore[attr-defined]
        return cls(
            module_class=type(module),
            hyperparameters=dict(module.hparams),
            corpus=data.corpus,
            device=trainer.strategy.root_device,
            precision=trainer.precision,
            clips_gradients=bool(trainer.gradient_clip_val),
            batch_size=data.batch_size,
            accumulates_gradients=trainer.accumulate_grad_batches > 1,
            is_deterministic=torch.are_deterministic_algorithms_enabled(),
        )

    def failure(self) -> str | None:
        """Return None if the fast step may be used, and otherwise the reason why not, for the user."""
        path = default_cache_folder() / "step-checks" / f"{self._cache_key()}.json"
        stored = _stored_answer(path)
        if stored:
            fault = stored["fault"]
        else:
            fault = self._run_in_child()
            if fault and is_busy(fault):  # This says nothing about the step, so it is not cached.
                return f"The fast step could not be checked: {fault} Give trainer.kernel=graph to take it unchecked."
            with suppress(WicexpError):  # With a read-only cache, each run checks again.
                write_json(path, FORMAT, {"fault": fault, "time": time.time()})
        if fault is None:
            return None
        return f"The fast step failed its check: {fault} It is checked again after a day, or once you delete {path}"

    def compare(self) -> str | None:
        """Train both ways in this process, and describe the fault of the fast step, if any."""
        try:
            plain = self._train("torch")
            fast = self._train("graph")
        except Exception as error:
            return f"{type(error).__name__}: {first_line(error).rstrip('.')}."
        # The comparisons are written with `not`, so that NaN fails them.
        loss_gap = float((fast.losses / plain.losses - 1).abs().max())
        if not loss_gap <= _LOSS_TOLERANCE:
            return f"its loss is {loss_gap:.1%} off the plain step's."
        for name, change in plain.changes.items():
            tolerance = _CHANGE_TOLERANCE * _root_mean_square(change) + _ROUNDING_OF_WEIGHTS
            if not _root_mean_square(fast.changes[name] - change) <= tolerance:
                return f"it updates {name} differently from the plain step."
        return None

    def _run_in_child(self) -> str | None:
        log.info("Checking the fast training step on this device. This is done once for each network.")
        try:
            return run_in_subprocess("The check", _compare_in_time, self, is_new_group=True)
        except Interrupted:
            raise
        except WicexpError:
            return f"its process crashed, or took over {_TIMEOUT_SECONDS // 60} minutes."

    def _cache_key(self) -> str:
        """Hash what decides the answer: the device, the libraries, the step's source code and the network."""
        device_name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type
        triton_version = version("triton") if has_triton(self.device) else None
        sources = sorted([*_PACKAGE.glob("nn/*.py"), *_PACKAGE.glob("models/bilm/**/*.py")])
        # The fractional settings are the learning rates, the damping and the dropout, whose values do not matter.
        network = {name: value for name, value in self.hyperparameters.items() if not isinstance(value, float)}
        has_dropout = self.hyperparameters["dropout"] > 0
        facts = [device_name, torch.__version__, triton_version, files_digest(sources), self.precision]
        facts += [network, has_dropout, self.accumulates_gradients, self.clips_gradients, self.is_deterministic]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    def _train(self, kernel: str) -> _Trial:
        optimizer_settings = _OPTIMIZER_SETTINGS[self.hyperparameters["optimizer"]]
        arguments: dict[str, Any] = {**self.hyperparameters, **optimizer_settings, "kernel": kernel}
        torch.manual_seed(0)
        module = self.module_class(self.corpus, **arguments)
        initial = {name: weights.detach().clone() for name, weights in module.named_parameters()}

        losses = []

        def record_loss(_trainer: Trainer, _module: LightningModule, outputs: dict[str, Tensor], *_: object) -> None:
            losses.append(outputs["loss"].item())

        recorder = LambdaCallback(on_train_batch_end=record_loss)
        with concise_lightning(monitors={}):
            trainer = Trainer(
                accelerator=self.device.type,
                devices=[self.device.index] if self.device.type == "cuda" else 1,
                plugins=[LightningEnvironment()],  # The child is no rank of the launcher that started the run.
                precision=self.precision,
                max_steps=_STEPS,
                accumulate_grad_batches=2 if self.accumulates_gradients else 1,
                gradient_clip_val=DEFAULT_CLIP_NORM if self.clips_gradients else None,
                deterministic="warn" if self.is_deterministic else None,
                limit_val_batches=0,
                callbacks=[recorder],
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            )
            trainer.fit(module, CorpusDataModule(self.corpus, min(self.batch_size, _LARGEST_BATCH)))
        changes = {name: weights.detach().cpu() - initial[name] for name, weights in module.named_parameters()}
        return _Trial(torch.tensor(losses), changes)


def _stored_answer(path: Path) -> dict[str, Any] | None:
    """Return the content of a cached answer, or None if it is missing, damaged or out of date."""
    try:
        stored = read_json(path, FORMAT)
    except WicexpError:
        return None
    is_old_fault = stored["fault"] and time.time() - stored["time"] > _SECONDS_TO_REMEMBER_A_FAULT
    return None if is_old_fault else stored


def _root_mean_square(values: Tensor) -> float:
    return float(values.square().mean().sqrt())


def _compare_in_time(check: StepCheck) -> str | None:
    """Run the check in the child process. If the GPU hangs, the alarm signal ends the process."""
    if hasattr(signal, "alarm"):  # Windows has none.
        signal.alarm(_TIMEOUT_SECONDS)
    return check.compare()
