"""An evaluation job: open a model, score it on the tasks, and save the results and any fitted similarity."""

import logging
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wicexp.api.model import Model
from wicexp.components.component import to_json_types
from wicexp.config.identity import location_of
from wicexp.config.schema import EvaluateConfig
from wicexp.config.unused import warn_of_unused
from wicexp.data.text.languages import ENGLISH
from wicexp.errors import WicexpError
from wicexp.models.custom.encoder import as_encoder, digest_of, identity
from wicexp.models.language_check import READY_MULTILINGUAL
from wicexp.models.states import states_in
from wicexp.results.fingerprints import DEFINITION_OF
from wicexp.results.provenance import Provenance, load_provenance
from wicexp.results.stored_runs import model_name
from wicexp.runs.finished_tasks import FinishedTasks
from wicexp.runs.folder import RunFolder
from wicexp.runs.job_groups import check_group_outputs, group_logger, record_group, sum_up_jobs, surviving_failure
from wicexp.runs.job_results import Results
from wicexp.runs.notices import each_notice_once
from wicexp.runs.scoring import (
    ScoredTask,
    fitted_classifier,
    fitted_similarity,
    prepared_tasks,
    score_tasks,
    task_context,
    task_fingerprints,
)
from wicexp.runs.training_data import with_overlap_caveat
from wicexp.similarity.combined import states_for
from wicexp.similarity.fitted import Similarity
from wicexp.similarity.stored import fingerprint_entries
from wicexp.tasks.context import TaskContext

log = logging.getLogger(__name__)

_SECTIONS_FOR_TRAINING = ("trainer", "checkpoint", "callbacks")


@dataclass(frozen=True)
class _OpenModel:
    """The model to score, with its provenance and its fingerprints."""

    model: Model
    source: Path | None
    """The folder that the model was loaded from, or None for a model that was passed as an object."""
    provenance: Provenance
    fingerprints: dict[str, object]


def run_evaluation(config: EvaluateConfig, command_line: str) -> Results:
    """Score one model, or each model of a list in a separate, numbered run folder."""
    _refuse_unused_training_keys(config)
    with config.cache_as_default():
        if isinstance(config.model_dir, list):
            return _evaluate_each(config, command_line)
        return evaluate_model(config, command_line)


def evaluate_model(
    config: EvaluateConfig, command_line: str, *, command: str = "evaluate", with_controls: bool = False
) -> Results:
    """Score one model in one run folder. `command` is the command's name for run.json.

    `with_controls` also scores the encoder's own baselines, such as its untrained network.
    """
    folder = RunFolder(command, config)
    opened = _open_model(config)
    encoder = opened.model.encoder
    for state in states_for(states_in(config.state)):
        encoder.width(state)  # This refuses a state that the encoder lacks.

    context = _task_context(config, opened, folder, with_controls=with_controls)
    tasks = prepared_tasks(config, context, is_required=True)
    similarity_fingerprint = {"the saved similarity": _saved_values(context.similarity)}
    folder.require_same({**opened.fingerprints, **similarity_fingerprint, **task_fingerprints(tasks)})
    warn_of_unused(config, tasks)
    if folder.is_finished:
        folder.restore_views()
        return Results(folder.path, had_finished=True)

    with folder.claim(command_line, {"origin": opened.provenance.to_json()}) as run_log:
        scored_tasks = score_tasks(tasks, encoder, run_log.log_step, FinishedTasks(folder.finished_tasks))
        scored_tasks = [with_overlap_caveat(scored, opened.provenance) for scored in scored_tasks]
        model = _save_what_was_fitted(folder, opened, scored_tasks)
        records = [record for scored in scored_tasks for record in scored.outcome.records]
        folder.save_results(records, scored_tasks, run_log)
    return Results(folder.path, in_memory=model)


def _evaluate_each(config: EvaluateConfig, command_line: str) -> Results:
    """Score each model of a list in run_dir/0, run_dir/1 and so on, and write one report about all the models."""
    root = config.run_folder
    models = config.model_dirs
    job_folders = [root / str(number) for number in range(len(models))]
    check_group_outputs(config, job_folders)
    record_group(root, config, command="evaluate", command_line=command_line)
    failures: dict[str, str] = {}
    with each_notice_once():
        for model, job_folder in zip(models, job_folders, strict=True):
            name = str(location_of(model))
            log.info(f"\nScoring {name}")
            record_failure = partial(failures.__setitem__, name)  # Sets failures[name] to the message.
            with surviving_failure(record_failure, has_others=len(models) > 1):
                job = replace(config.as_job_of_sweep(root.name), model_dir=model, run_dir=str(job_folder))
                evaluate_model(job, command_line)
    return sum_up_jobs(root, job_folders, failures, wants_report=config.report, logger=group_logger(config))


def _refuse_unused_training_keys(config: EvaluateConfig) -> None:
    if any(task.trains for task in config.tasks):
        return
    unused_keys = {key for key in config.overridden_keys if key.partition(".")[0] in _SECTIONS_FOR_TRAINING}
    unused_keys.discard("trainer.accelerator")  # trainer.accelerator=cpu also keeps the encoder on the CPU.
    if unused_keys:
        raise WicexpError(f"{min(unused_keys)} is a setting for training, and none of these tasks trains anything.")


def _open_model(config: EvaluateConfig) -> _OpenModel:
    if isinstance(config.model_dir, str | os.PathLike):
        return _load_model(config)
    return _adopt_model(config)


def _load_model(config: EvaluateConfig) -> _OpenModel:
    """Read the model at the location `model_dir`."""
    from wicexp.models import store

    location = os.fspath(config.model_dir)
    is_all_english = all(getattr(task, "language", ENGLISH) == ENGLISH for task in config.tasks)
    if location == store.READY and not is_all_english:
        location = READY_MULTILINGUAL
    source = store.fetch_model(location, config.paths)
    store.refuse_overlap(source, config.run_folder)
    device = config.device
    if device == "auto" and config.task_engine.trainer.accelerator == "cpu":
        device = "cpu"
    encoder = store.load_encoder(source, device, offline=config.paths.offline, precision=config.precision)
    digest = store.encoder_digest(source, encoder)
    try:
        similarity = store.load_similarity(source, encoder)
    except WicexpError:  # A damaged similarity matters only if the run scores the saved similarity.
        if config.similarity == "saved":
            raise
        similarity = None
    name = model_name(location)
    return _identify(Model(encoder, similarity), source, digest, name, load_provenance(source))


def _adopt_model(config: EvaluateConfig) -> _OpenModel:
    """Take the `Model` or the encoder that `model_dir` holds."""
    from wicexp.models import store

    model = config.model_dir if isinstance(config.model_dir, Model) else Model(config.model_dir)
    if model.folder:
        store.refuse_overlap(model.folder, config.run_folder)
    for key in sorted(config.overridden_keys & {"device", "precision"}):
        log.warning(f"{key} has no effect on a model that is open already. Give it to wicexp.load.")
    encoder = as_encoder(model.encoder)
    digest = digest_of(encoder)
    name = model_name(str(model.folder)) if model.folder else encoder.name
    adopted = Model(encoder, model.similarity, model.classifier)
    return _identify(adopted, source=None, digest=digest, name=name, training=model.training())


def _identify(model: Model, source: Path | None, digest: str, name: str, training: Provenance | None) -> _OpenModel:
    """Add the model's fingerprints. If `training` is None, the model's provenance is only its digest and `name`."""
    user_code = identity(model.encoder, str(source or ""))  # None for a built-in encoder.
    model_id = digest + user_code.model if user_code else digest
    fingerprints: dict[str, object] = {
        "the model": digest,
        DEFINITION_OF + "the model": user_code.run if user_code else None,
    }
    return _OpenModel(model, source, training or Provenance(model_id, name), fingerprints)


def _task_context(config: EvaluateConfig, opened: _OpenModel, folder: RunFolder, *, with_controls: bool) -> TaskContext:
    """Return the tasks' context: the job's settings, plus facts about the model and the run folder."""
    provenance = opened.provenance
    saved_similarity = opened.model.similarity
    was_tuned_on_pairs = provenance.name == "finetune" or bool(provenance.settings.get("data.pairs"))
    context = replace(
        task_context(config),
        is_tuned=was_tuned_on_pairs,
        saved_states=saved_similarity.states if saved_similarity else (),
        run_folder=folder.path,
        checkpoints=folder.checkpoints,
    )
    if config.similarity == "saved" and saved_similarity:
        context.similarity = saved_similarity
    if with_controls:
        # With the model's own seed, the untrained baseline is the very network that its training started from.
        context.control_seed = config.seed if provenance.seed is None else provenance.seed
    return context


def _saved_values(similarity: object) -> object:
    """Return the parameters of a fitted similarity in JSON's types, or None if the similarity is not fitted."""
    if not (isinstance(similarity, Similarity) and similarity.is_fitted):
        return None
    return to_json_types(fingerprint_entries(similarity))


def _save_what_was_fitted(folder: RunFolder, opened: _OpenModel, scored_tasks: list[ScoredTask]) -> Model:
    """Return the model with the similarity and classifier that the tasks fitted. If there are any, save the model."""
    similarity = fitted_similarity(scored_tasks)
    classifier = fitted_classifier(scored_tasks)
    original = opened.model
    model = Model(original.encoder, similarity or original.similarity, classifier or original.classifier)
    if not (similarity or classifier):
        return model
    if opened.source:
        folder.save_model(model.encoder, similarity, classifier, source=opened.source)
    else:
        training = opened.provenance if opened.provenance.settings else None
        folder.save_model(model.encoder, model.similarity, model.classifier, training)
    return model
