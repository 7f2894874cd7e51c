"""Score an encoder on some tasks."""

import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wicexp.api.model import Model
from wicexp.components.component import plain
from wicexp.config.schema import EvaluateConfig
from wicexp.config.unused import warn_of_unused
from wicexp.errors import WicexpError
from wicexp.models.custom.encoder import as_encoder, fingerprint, identity
from wicexp.models.states import states_in
from wicexp.results.provenance import Provenance, load_provenance
from wicexp.results.stored_runs import DEFINITION_OF, model_name
from wicexp.runs.finished_tasks import Progress
from wicexp.runs.folder import RunFolder
from wicexp.runs.job_results import Results
from wicexp.runs.scoring import fitted_parts, prepared_tasks, score, task_fingerprints
from wicexp.runs.training_data import with_overlap_caveat
from wicexp.similarity.combined import states_for
from wicexp.similarity.fitted import PROVENANCE_FIELDS, Similarity

log = logging.getLogger(__name__)


def evaluate(config: EvaluateConfig, command: str = "evaluate") -> Results:
    """As part of the `command` sweep, the encoder's weaker relatives are scored too."""
    folder = RunFolder(command, config)
    _refuse_unused_trainer(config, command)
    model, source, digest = _opened(config)
    model_identity = identity(model.encoder, str(source or ""))
    provenance = _origin(config, model, source, digest + model_identity.model if model_identity else digest)
    for state in states_for(states_in(config.state)):
        model.encoder.width(state)
    similarity = (model.similarity or "saved") if config.similarity == "saved" else config.similarity
    tasks = prepared_tasks(
        config,
        is_required=True,
        similarity=similarity,
        control_seed=None if command != "sweep" else config.seed if provenance.seed is None else provenance.seed,
        is_tuned=provenance.name == "finetune" or bool(provenance.settings.get("data.pairs")),
        saved_states=model.similarity.states if model.similarity else (),
        run_folder=folder.path,
        checkpoints=folder.checkpoints,
    )
    fingerprints: dict[str, Any] = {
        "the model": digest,
        DEFINITION_OF + "the model": model_identity and model_identity.run,
    }
    fingerprints["the saved similarity"] = _saved_values(similarity)
    folder.require_same(fingerprints | task_fingerprints(tasks))
    warn_of_unused(config, tasks)
    if folder.is_finished:
        folder.restore_views()
        return Results(folder.path, had_finished=True)
    with folder.claim(provenance=asdict(provenance)) as run_log:
        scored = score(tasks, model.encoder, run_log.log_step, Progress(folder.progress))
        scored = [with_overlap_caveat(task, provenance) for task in scored]
        fitted, classifier = fitted_parts(scored)
        if source and (fitted or classifier):
            folder.save_model(model.encoder, fitted, classifier, source=source)
        elif fitted or classifier:
            training = provenance if provenance.settings else None
            folder.save_model(model.encoder, fitted or model.similarity, classifier or model.classifier, training)
        folder.save_results([record for task in scored for record in task.outcome.records], scored, run_log)
    return Results(
        folder.path, in_memory=Model(model.encoder, fitted or model.similarity, classifier or model.classifier)
    )


def _opened(config: EvaluateConfig) -> tuple[Model, Path | None, str]:
    """The model, the place that it was read from, and its digest."""
    from wicexp.models import store

    given: Any = config.model_dir
    if not isinstance(given, str | os.PathLike):
        model = given if isinstance(given, Model) else Model(given)
        if model.folder:
            store.refuse_overlap(model.folder, config.run_folder)
        for key in sorted(config.overridden_keys & {"device", "precision"}):
            log.warning(f"{key} has no effect on a model that is open already. Give it to wicexp.load.")
        encoder = as_encoder(model.encoder)
        digest = encoder.digest or fingerprint(encoder)
        opened = Model(encoder, model.similarity, model.classifier)
        opened.folder, opened.provenance = model.folder, model.provenance
        return opened, None, digest
    source = store.find_model(given)
    store.refuse_overlap(source, config.run_folder)
    is_on_cpu = config.device == "auto" and config.task_engine.trainer.accelerator == "cpu"
    encoder = store.load_encoder(
        source, "cpu" if is_on_cpu else config.device, offline=config.offline, precision=config.precision
    )
    digest = store.encoder_digest(source, encoder)
    try:
        similarity = store.load_similarity(source, encoder)
    except WicexpError:  # This run may be the one that fits it again.
        if config.similarity == "saved":
            raise
        similarity = None
    return Model(encoder, similarity), source, digest


def _origin(config: EvaluateConfig, model: Model, source: Path | None, model_id: str) -> Provenance:
    """How the model was trained or, where nothing says so, just its name and `model_id`."""
    if source:
        return load_provenance(source) or Provenance(model_id, model_name(os.fspath(config.model_dir)))
    name = model_name(str(model.folder)) if model.folder else model.encoder.name
    return model.training() or Provenance(model_id, name)


def _saved_values(similarity: object) -> Any:
    """What decides the scores of a similarity that is fitted already. None for any other."""
    if not (isinstance(similarity, Similarity) and similarity.is_fitted):
        return None
    values = vars(similarity).items()
    return plain({name: value for name, value in values if name not in PROVENANCE_FIELDS})


def _refuse_unused_trainer(config: EvaluateConfig, command: str) -> None:
    keys = [key for key in config.overridden_keys if key.partition(".")[0] in ("trainer", "checkpoint", "callbacks")]
    unused = sorted(set(keys) - {"trainer.accelerator"})
    if command == "evaluate" and unused and not any(task.trains for task in config.tasks):
        raise WicexpError(f"{unused[0]} is a setting for training, and none of these tasks trains anything.")
