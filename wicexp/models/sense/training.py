"""Sense-tune the encoder in `model_dir`, with or without a teacher."""

import copy
import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from typing_extensions import override

from wicexp.components.checks import require
from wicexp.errors import WicexpError
from wicexp.models import store
from wicexp.models.custom.encoder import digest_of
from wicexp.models.encoder import Encoder
from wicexp.models.finetune.freezing import freeze_running_statistics, freeze_unused_parameters
from wicexp.models.hf.adapters import attach_adapters, detach_adapters
from wicexp.models.hf.encoder import HfEncoder
from wicexp.models.protocols import SupportsTuning, Tunable, start_tuning
from wicexp.models.sense.augmentation import Augmentation
from wicexp.models.sense.config import SenseConfig
from wicexp.models.sense.datamodule import SenseDataModule
from wicexp.models.sense.dataset import SenseDataset
from wicexp.models.sense.encoder import SENSE, SenseEncoder, network_of, without_head
from wicexp.models.sense.examples import UNTAGGED, SenseExamples
from wicexp.models.sense.frozen import frozen_vectors
from wicexp.models.sense.glosses import gloss_vectors
from wicexp.models.sense.head import SenseHead, head_input_width
from wicexp.models.sense.held_out import Triples
from wicexp.models.sense.lightning_module import SenseLightningModule, anchor_cosines
from wicexp.models.sense.loss import CustomLoss
from wicexp.models.states import states_in
from wicexp.models.tagger.tagger import fit_tagger
from wicexp.nn.linears import has_int8
from wicexp.results.records import Record
from wicexp.similarity.combined import states_for
from wicexp.similarity.fitted import GRAINS
from wicexp.training.hardware import Hardware
from wicexp.training.trainable import Training, TrainingContext

log = logging.getLogger(__name__)

_SMALL_NETWORK = 50_000_000
"""Under `model.layers=auto`, a network with fewer parameters than this is tuned, and a larger one stays frozen."""
_FROZEN_EPOCHS = 5
_TUNED_EPOCHS = 3
_EXAMPLES_FOR_STANDARDISATION = 64
_EXAMPLES_FOR_TEACHER_MEAN = 2000
_TEACHER_EMBEDDING_LENGTH = 2

_Reached = Mapping[SenseExamples, Sequence[int]]
"""The indices of each source's examples that the run will train on."""


class SenseTraining(Training):
    """Sense tuning or distillation. If the encoder already has a head of the same shape, its weights are reused."""

    data: SenseDataModule

    def __init__(self, config: SenseConfig, context: TrainingContext) -> None:
        self.name = config.name
        self._config = config
        self._context = context
        if config.loss:
            CustomLoss.check(config.loss)
        self._initial_encoder = self._open(context.model_dir)
        self._base = without_head(self._initial_encoder)
        store.require_saveable(self._base)
        for state in states_for(states_in(context.state)):
            if state != SENSE:
                self._base.width(state)  # An unknown state raises an error now, and not after training.
        self._teacher = self._open_frozen(context.teacher) if context.teacher else None
        # Take the digests first, since `start_tuning` clears the encoder's digest.
        self.fingerprints = {
            "the model": digest_of(self._initial_encoder),
            "the teacher": digest_of(self._teacher) if self._teacher else None,
        }
        if config.adapter_rank and not isinstance(self._base, HfEncoder):
            raise WicexpError(
                f"Only a Hugging Face model takes adapters. Give model.adapter_rank=0 for {self._base.name}."
            )
        torch.manual_seed(context.seed)  # Adapters start from random weights.
        self._tunable = _unfreeze_layers(self._base, self._layers_to_tune(), config.adapter_rank)

        self._dataset = SenseDataset(config, context)
        self.checked_tasks = self._dataset.checked_tasks
        self.sources = [Path(name).name for name in self._dataset.sources]
        sources = list(self._dataset.sources.values())
        source_digests = " ".join(source.digest for source in sources)
        self.fingerprints["the corpus"] = hashlib.sha256(source_digests.encode()).hexdigest()
        self._triples = self._dataset.triples.examples if self._dataset.triples else None
        replacement_nouns = self._dataset.vocabulary.single_word_nouns()
        self.data = SenseDataModule(
            sources,
            self._dataset.vocabulary,
            self._triples,
            context.data.batch_size,
            context.seed,
            repeats=[config.repeats if name in config.tagged else 1 for name in self._dataset.sources],
            augmentation=Augmentation(config.swap_rate, config.lowercase_rate, replacement_nouns),
        )
        self.default_epochs = _TUNED_EPOCHS if self._tunable else _FROZEN_EPOCHS
        # As in Lightning's `limit_val_batches`, 1.0 means all validation batches, and 0 turns validation off.
        self.batches_in_a_check = 1.0 if self._triples else 0

    @override
    def module(self) -> SenseLightningModule:
        context = self._context
        reached = self.data.examples_reached(context.trainer.fast_dev_run_steps or context.trainer.max_steps)
        if self._teacher:
            self._encode_targets(self._teacher, reached)
        if not self._tunable:
            self._encode_inputs(reached)

        torch.manual_seed(context.seed)
        groups = self._base.sense_inputs
        width = self._teacher.width(_distilled_state(self._teacher)) if self._teacher else self._config.width
        head = SenseHead(inputs=head_input_width(self._base, groups), hidden=self._config.hidden, width=width)
        module = SenseLightningModule(
            head,
            groups,
            self._tunable,
            embedding_count=self._dataset.vocabulary.size,
            source_count=len(self.sources),
            config=self._config,
            optimizer=context.optimizer,
        )
        self._initialise_from_sample(module, reached)
        if self._teacher:
            self._initialise_embeddings_from_teacher(module)
            self._teacher = None  # Its vectors are stored, and the training needs its memory on a GPU.
        if self._config.gloss_encoder:
            self._initialise_embeddings_from_glosses(module, self._config.gloss_encoder)
        initial = self._initial_encoder
        if isinstance(initial, SenseEncoder) and initial.head.shape == head.shape and initial.groups == groups:
            head.load_state_dict(initial.head.state_dict())
        return module.train()

    @override
    def result(self, module: LightningModule, metrics: dict[str, float]) -> tuple[Encoder, Record]:
        assert isinstance(module, SenseLightningModule)
        module.eval()
        module.zero_grad()
        # Round the head's weights to fp16 in place, so that calibration and scoring use the weights that are saved.
        module.head.half().float()
        if self._config.adapter_rank:
            assert isinstance(self._base, HfEncoder)
            self._base.adapt(detach_adapters(self._base.network))
        if self._config.languages:
            self._base.languages = self._config.languages

        module.to(Hardware.choose(self._context.trainer).take_over())
        encoder = SenseEncoder(self._base, module.head, self._base.sense_inputs, grains={})
        encoder.default_grain = self._config.default_grain
        if self._config.fine_state:
            encoder.grain_states = {"fine": self._config.fine_state}
        fastest = self._fastest_copy(encoder) if self._config.adapter_rank or self._config.stores_tagger else encoder
        if self._dataset.triples:
            if self._tunable or encoder.grain_states:
                cosines = encode_triple_cosines(self._dataset.triples, fastest, encoder.grain_states)
            else:
                cosines = self._frozen_triple_cosines(module)
            encoder.grains, grain_metrics = self._dataset.triples.calibrate(cosines.double().cpu().numpy())
            metrics = metrics | grain_metrics
        if self._config.stores_tagger:
            encoder.tagger = fit_tagger(fastest, SENSE, self._dataset.wordnet, self._dataset.tagger_text, cache=None)
        module.cpu()
        return encoder, Record("training", {"model": self.name}, metrics)

    @torch.no_grad()
    def _frozen_triple_cosines(self, module: SenseLightningModule) -> Tensor:
        """Return the held-out triples' cosines, from the states that a frozen network has encoded already."""
        return torch.cat([module.triple_cosines(batch) for batch in self.data.validation_batches()])

    def _fastest_copy(self, encoder: SenseEncoder) -> SenseEncoder:
        """Return a copy in int8 if `model.precision` asks for that and the encoder can do it, or else the encoder."""
        base = encoder.base
        can_quantise = isinstance(base, HfEncoder) and not base.is_tuned and base.network.device.type == "cpu"
        if not (self._config.precision == "int8" and can_quantise and has_int8()):
            return encoder
        quantised = copy.deepcopy(base)
        assert isinstance(quantised, HfEncoder)
        quantised.quantise()
        return SenseEncoder(quantised, encoder.head, encoder.groups, encoder.grains)

    def _open(self, location: str, device: str = "cpu", precision: str = "32") -> Encoder:
        folder = store.fetch_model(location, self._context.paths)
        store.refuse_overlap(folder, self._context.run_folder)
        return store.load_encoder(folder, device, offline=self._context.paths.offline, precision=precision)

    def _open_frozen(self, location: str) -> Encoder:
        """Open an encoder for inference on this rank's device. Only Hugging Face encoders follow `model.precision`."""
        device = str(Hardware.choose(self._context.trainer).device)
        precision = self._config.precision
        if precision == "int8" and device != "cpu":
            precision = "bf16"
        encoder = self._open(location, device)
        if precision == "32" or not isinstance(without_head(encoder), HfEncoder):
            return encoder
        if precision == "int8" and not has_int8():
            cause = "model.precision=int8 needs oneDNN, which this build of PyTorch lacks."
            if "model.precision" in self._context.overridden_keys:
                raise WicexpError(f"{cause} Give model.precision=32.")
            log.info(f"{cause} This run encodes in fp32, which is slower.")
            return encoder
        return self._open(location, device, precision)

    def _layers_to_tune(self) -> int | str:
        """Return `model.layers` as a count or `all`, deciding `auto` by the size of the network."""
        if self._config.layers != "auto":
            return self._config.layers
        if self._config.adapter_rank:
            return "all"
        if not isinstance(self._base, SupportsTuning):
            return 0
        network = network_of(self._base)
        if network is None:
            # `start_tuning` modifies the encoder, so count the parameters of a second copy.
            second_copy = without_head(self._open(self._context.model_dir))
            network = start_tuning(second_copy).network
        parameter_count = sum(weights.numel() for weights in network.parameters())
        return "all" if parameter_count < _SMALL_NETWORK else 0

    def _encode_inputs(self, reached: _Reached) -> None:
        """Encode the examples and the validation triples with the frozen network, and set their `inputs`."""
        wanted = dict(reached)
        if self._triples:
            wanted[self._triples] = range(len(self._triples))
        encoder = self._open_frozen(self._context.model_dir)
        cache = self._context.paths.cache_folder
        inputs_by_source = frozen_vectors(encoder, self._base.sense_inputs, wanted, cache, title="Frozen states")
        for source, inputs in inputs_by_source.items():
            source.inputs = inputs

    def _encode_targets(self, teacher: Encoder, reached: _Reached) -> None:
        """Encode the examples with the teacher, and set their `targets`."""
        cache = self._context.paths.cache_folder
        groups = [[_distilled_state(teacher)]]
        vectors = frozen_vectors(teacher, groups, reached, cache, title="The teacher's vectors")
        samples = []
        for source, indices in reached.items():
            sample_rows = source.rows(indices[:_EXAMPLES_FOR_TEACHER_MEAN])
            samples.append(vectors[source][sample_rows])
        mean = np.concatenate(samples).mean(axis=0, dtype=np.float32)
        for source, targets in vectors.items():
            # Centre the vectors of a teacher without a sense head, since they all share one dominant direction.
            source.targets = targets if teacher.default_state == SENSE else targets - mean

    def _initialise_from_sample(self, module: SenseLightningModule, reached: _Reached) -> None:
        """Fit the head's standardisation on a sample of each source, and freeze the network's unused parameters."""
        sample = []
        for number, source in enumerate(self.data.sources):
            stride = len(reached[source]) // _EXAMPLES_FOR_STANDARDISATION + 1
            sample += [(number, index) for index in reached[source][::stride]]
        freeze_running_statistics(module.network)  # This forward pass is no training step.
        inputs = module.inputs(self.data.batch(self.data.sources, sample))
        module.head.fit_standardisation(inputs)
        freeze_unused_parameters(module.network, inputs)

    def _initialise_embeddings_from_teacher(self, module: SenseLightningModule) -> None:
        """Point each synset's embedding towards the mean of the teacher's vectors for its uses."""
        sums = torch.zeros_like(module.sense_embeddings)
        for source in self.data.sources:
            assert source.targets is not None
            tagged_rows = np.flatnonzero(source.senses != UNTAGGED)
            synset_rows = self._dataset.vocabulary.synset_rows(source.senses[tagged_rows])
            targets = torch.from_numpy(source.targets[tagged_rows]).float()
            sums.index_add_(0, torch.tensor(synset_rows, dtype=torch.long), targets)
        module.sense_embeddings.data += _TEACHER_EMBEDDING_LENGTH * nn.functional.normalize(sums, dim=1)

    def _initialise_embeddings_from_glosses(self, module: SenseLightningModule, location: str) -> None:
        """Set each synset's row of the embeddings to the vector of its gloss."""
        rows = self._dataset.vocabulary.wordnet_rows
        log.info(f"Encoding the glosses of {len(rows):,} synsets.")
        vectors = gloss_vectors(
            self._open_frozen(location),
            self._dataset.wordnet,
            synsets=list(rows),
            width=module.head.shape["width"],
            cache=self._context.paths.cache_folder,
        )
        module.sense_embeddings.data[list(rows.values())] = vectors


def encode_triple_cosines(triples: Triples, encoder: SenseEncoder, grain_states: Mapping[str, str]) -> Tensor:
    """Encode the held-out triples, and return their (triples, 2) cosines, each in the state of its grain."""
    cosines = torch.empty(len(triples.examples), 2)
    for grain in GRAINS:
        state = grain_states.get(grain, SENSE)
        triple_rows = triples.rows_of_grain(grain)
        uses = [triples.examples.uses[row] for row in triples.examples.rows(triple_rows)]
        if uses:
            vectors = encoder.encode_uses(uses, [state])[state]
            cosines[triple_rows] = anchor_cosines(torch.from_numpy(vectors))
    return cosines


def _distilled_state(teacher: Encoder) -> str:
    """Return the teacher's default state, or the last layer of a transformer without a head for senses."""
    is_plain_transformer = isinstance(teacher, HfEncoder) and not teacher.marking
    return "hidden" if is_plain_transformer else teacher.default_state


def _unfreeze_layers(encoder: Encoder, layers: int | str, adapter_rank: int) -> Tunable | None:
    """Prepare the encoder for tuning its upper `layers` layers, or `all`, without dropout. Return None for 0 layers."""
    if layers == 0:
        return None
    tunable = start_tuning(encoder)
    tuned_layers = tunable.layers
    if isinstance(layers, int):
        require(layers <= len(tunable.layers), "model.layers", layers, f"all, or at most {len(tunable.layers)}")
        tuned_layers = tunable.layers[-layers:]
        tunable.network.requires_grad_(requires_grad=False)
        for layer in tuned_layers:
            layer.requires_grad_(requires_grad=True)
    if adapter_rank:
        attach_adapters(tunable.network, tuned_layers, adapter_rank)
    for module in tunable.network.modules():
        # On a CPU, dropout would take a quarter of each step's time.
        if isinstance(module, nn.Dropout):
            module.p = 0.0
    return tunable
