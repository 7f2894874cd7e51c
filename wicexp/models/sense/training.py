"""Teach senses to the encoder in `model_dir`, with or without a teacher."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from wicexp.components.checks import require
from wicexp.errors import WicexpError
from wicexp.models import store
from wicexp.models.custom.encoder import fingerprint
from wicexp.models.encoder import Encoder, Tunable
from wicexp.models.hf.encoder import HfEncoder
from wicexp.models.sense.config import SenseConfig
from wicexp.models.sense.datamodule import SenseDataModule
from wicexp.models.sense.encoder import SENSE, SenseEncoder
from wicexp.models.sense.examples import UNTAGGED, Examples
from wicexp.models.sense.frozen import frozen_vectors
from wicexp.models.sense.head import SenseHead
from wicexp.models.sense.lightning_module import SenseTuner
from wicexp.models.sense.sources import SenseDataset
from wicexp.models.states import states_in
from wicexp.nn.devices import usable_device
from wicexp.nn.linears import has_int8
from wicexp.results.records import Record
from wicexp.similarity.combined import states_for
from wicexp.training.trainable import Training, TrainingContext

log = logging.getLogger(__name__)

_SMALL_NETWORK = 50_000_000
_FROZEN_EPOCHS, _TUNED_EPOCHS = 5, 3


class SenseTraining(Training):
    data: SenseDataModule

    def __init__(self, model: SenseConfig, context: TrainingContext) -> None:
        self.name, self._model, self._context = model.name, model, context
        self._start = start = self._opened(context.model_dir)
        self._base = base = start.base if isinstance(start, SenseEncoder) else start
        if not store.can_save(base):
            raise WicexpError(f"{base.name} is not a registered kind that can save itself, so nothing could be kept.")
        for state in set(states_for(states_in(context.state))) - {SENSE}:
            base.width(state)
        self._teacher = self._for_encoding(context.teacher) if context.teacher else None
        self.fingerprints = {"the model": _digest(start), "the teacher": self._teacher and _digest(self._teacher)}
        self._tunable = _with_layers(base, model.layers)
        self.syllabus = syllabus = SenseDataset(model, context)
        self.checked_tasks = syllabus.checked_tasks
        self.sources = [Path(name).name for name in syllabus.lessons]
        sources = list(syllabus.lessons.values())
        self.fingerprints["the corpus"] = hashlib.sha256(
            " ".join(lessons.digest for lessons in sources).encode()
        ).hexdigest()
        self._held = syllabus.triples.lessons if syllabus.triples else None
        self.data = SenseDataModule(sources, syllabus.table, self._held, context.data.batch_size, context.seed)
        self.default_epochs = _TUNED_EPOCHS if self._tunable else _FROZEN_EPOCHS
        self.batches_in_a_check = 1.0 if self._held else 0

    def module(self) -> SenseTuner:
        context, start, base = self._context, self._start, self._base
        reached = self.data.reached(context.trainer.trial_steps or context.trainer.max_steps)
        if self._teacher:
            self._ask_teacher(self._teacher, reached)
        if not self._tunable:
            frozen = self._for_encoding(context.model_dir)
            wanted = reached | ({self._held: range(len(self._held))} if self._held else {})
            found = frozen_vectors(frozen, base.sense_inputs, wanted, context.paths.cache_folder, "Frozen states")
            for lessons, inputs in found.items():
                lessons.inputs = inputs
        torch.manual_seed(context.seed)
        width = self._teacher.width(_teachers_state(self._teacher)) if self._teacher else self._model.width
        head = SenseHead(sum(base.width(group[0]) for group in base.sense_inputs), self._model.hidden, width)
        sizes = self.syllabus.table.size, len(self.sources)
        module = SenseTuner(head, base.sense_inputs, self._tunable, sizes, self._model, context.optimizer)
        self._prepare(module, reached)
        if isinstance(start, SenseEncoder) and (start.head.shape, start.reads) == (head.shape, base.sense_inputs):
            head.load_state_dict(start.head.state_dict())
        return module.train()

    def result(self, module: Any, metrics: dict[str, float]) -> tuple[Encoder, Record]:
        module.eval().zero_grad()
        module.head.half().float()  # As it will be saved.
        grains: dict[str, tuple[float, float]] = {}
        if self.syllabus.triples and self._held:
            with torch.no_grad():
                cosines = torch.cat(list(map(module.cosines, self.data.validation_batches())))
            grains, figures = self.syllabus.triples.calibrated(cosines.double().cpu().numpy())
            metrics = metrics | figures
        encoder = SenseEncoder(self._base, module.head, self._base.sense_inputs, grains)
        return encoder, Record("training", {"model": self.name}, metrics)

    def _opened(self, location: str, device: str = "cpu") -> Encoder:
        folder = store.find_model(location)
        store.refuse_overlap(folder, self._context.run_folder)
        return store.load_encoder(folder, device, offline=self._context.paths.offline)

    def _for_encoding(self, location: str) -> Encoder:
        """A copy that never learns, on the best device and in model.precision."""
        device = usable_device("cpu" if self._context.trainer.accelerator == "cpu" else "auto")
        precision = "bf16" if device != "cpu" and self._model.precision == "int8" else self._model.precision
        encoder = self._opened(location, device)
        if precision == "32" or not isinstance(getattr(encoder, "base", encoder), HfEncoder):
            return encoder
        if precision == "int8" and not has_int8():
            lack = "model.precision=int8 needs oneDNN, which this build of PyTorch lacks."
            if "model.precision" in self._context.overridden_keys:
                raise WicexpError(f"{lack} Give model.precision=32.")
            log.info(f"{lack} This run encodes in fp32, which is slower.")
            return encoder
        return store.load_encoder(
            store.find_model(location), device, offline=self._context.paths.offline, precision=precision
        )

    def _ask_teacher(self, teacher: Encoder, reached: dict[Examples, Sequence[int]]) -> None:
        cache = self._context.paths.cache_folder
        found = frozen_vectors(teacher, [[_teachers_state(teacher)]], reached, cache, "The teacher's vectors")
        sample = np.concatenate([found[lessons][lessons.rows(some[:2000])] for lessons, some in reached.items()])
        for lessons, targets in found.items():
            # An untuned encoder's vectors all point much the same way, and that part would teach nothing.
            lessons.targets = targets if teacher.default_state == SENSE else targets - sample.mean(0, np.float32)

    def _prepare(self, module: SenseTuner, reached: dict[Examples, Sequence[int]]) -> None:
        """Standardise the head's inputs, freeze what they do not depend on, and take the teacher's meanings."""
        spread = [[at, index] for at, some in enumerate(reached.values()) for index in some[:: len(some) // 64 + 1]]
        inputs = module.inputs(self.data.batch(self.data.sources, spread))
        module.head.start_from(inputs)
        if inputs.requires_grad:
            inputs.sum().backward()
        for weights in module.network.parameters():
            weights.requires_grad_(weights.grad is not None)
        module.zero_grad()
        if self._teacher:
            sums = torch.zeros_like(module.table)
            for lessons in reached:
                rows, targets = np.flatnonzero(lessons.senses != UNTAGGED), lessons.targets
                meanings = torch.tensor(self.syllabus.table.meanings(lessons.senses[rows]), dtype=torch.long)
                sums.index_add_(0, meanings, torch.from_numpy(targets[rows]).float())  # type: ignore[index]
            module.table.data += 2 * nn.functional.normalize(sums, dim=1)


def _teachers_state(teacher: Encoder) -> str:
    """A transformer without a head for senses is distilled from its last layer."""
    return "hidden" if isinstance(teacher, HfEncoder) else teacher.default_state


def _digest(encoder: Encoder) -> str:
    return encoder.digest or fingerprint(encoder)


def _with_layers(encoder: Encoder, layers: int | str) -> Tunable | None:
    """The network with only so many of its upper layers left to learn, or None if it is all frozen."""
    network = getattr(encoder, "network", None)
    is_small = isinstance(network, nn.Module) and sum(w.numel() for w in network.parameters()) < _SMALL_NETWORK
    if layers == 0 or (layers == "auto" and not (is_small and type(encoder).tunable is not Encoder.tunable)):
        return None
    tunable = encoder.tunable()
    if isinstance(layers, int):
        require(layers <= len(tunable.layers), "model.layers", layers, f"all, or at most {len(tunable.layers)}")
        tunable.network.requires_grad_(False)
        for layer in tunable.layers[-layers:]:
            layer.requires_grad_(True)
    for module in tunable.network.modules():
        if isinstance(module, nn.Dropout):  # On a CPU it would take a quarter of each step.
            module.p = 0.0
    return tunable
