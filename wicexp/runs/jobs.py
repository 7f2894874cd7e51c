"""The jobs as Python functions: `train`, `evaluate`, `sweep`, `prepare` and `write_report`.

The first four take the command line's overrides as strings, and any top-level setting as a keyword. A keyword's value
may be a name as in `model="bilm_char"`, a dictionary as in `trainer={"max_steps": 9}`, or an object of your own.
"""

import enum
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias, cast

from wicexp.api.model import Model
from wicexp.config.job import compose_job
from wicexp.config.schema import EvaluateConfig, SweepConfig, TrainConfig
from wicexp.data.corpus.shards import Corpus
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import Metric
from wicexp.runs.command_line import equivalent_command
from wicexp.runs.evaluate import run_evaluation
from wicexp.runs.inputs import prepare_corpus
from wicexp.runs.job_results import Results
from wicexp.runs.reporting import report_on_runs
from wicexp.runs.sweep import run_sweep
from wicexp.runs.train import run_training
from wicexp.tasks.base import Task

Location: TypeAlias = str | os.PathLike[str]
"""A path. A `Results` also counts as a path, namely its run folder."""
ModelLike: TypeAlias = Location | Model | Encoder
"""A model folder, a name such as hf:NAME or py:module.name, or a model that is open already."""
TaskLike: TypeAlias = str | Task
"""A name from the group `task`, or a task of your own."""

_OVERRIDE = re.compile(r"[+~]*[A-Za-z_][\w.@]*=")
"""Matches the start of a Hydra override, such as `seed=` or `+callbacks.mine=`."""


class _Default(enum.Enum):
    """Marks a keyword that was left out, where None has another meaning, as in logger=None."""

    DEFAULT = enum.auto()

    def __repr__(self) -> str:
        return "<default>"


def train(
    *overrides: str,
    model: object = None,
    data: str | Mapping[str, object] | None = None,
    task: TaskLike | Sequence[TaskLike] | Mapping[str, object] | None = None,
    experiment: str | None = None,
    trainer: str | Mapping[str, object] | None = None,
    optimizer: object = None,
    callbacks: object = None,
    seed: int | None = None,
    run_dir: Location | None = None,
    logger: object = _Default.DEFAULT,
    config_dir: Location | Sequence[Location] | None = None,
    **settings: object,
) -> Results:
    """Train a model, score it on the tasks, and save it in a run folder, as `wicexp train` does.

    A keyword that is left out takes its value from the overrides, or else its default.

    Args:
        *overrides: Settings as the command line takes them, such as "data.path=corpus/".
        model: A name such as "bilm_joint_small", a dictionary of the model's keys, or your own LightningModule's class.
        data: A name such as "text" or "wikipedia", or a dictionary such as {"path": "corpus/"}.
        task: What to score afterwards: a name, a `Task`, or a list of them. The default is WiC, and "none" is nothing.
        experiment: A preset of several settings, such as "finetune_wic".
        trainer: A dictionary of the trainer's keys, such as {"max_steps": 100, "devices": 2}.
        optimizer: A name, a dictionary such as {"lr": 0.002}, or an optimiser's class or `functools.partial`.
        callbacks: A name such as "early_stopping", a Lightning callback, or a list of callbacks.
        seed: Seeds the initial weights, the order of the examples, the negative samples and the dropout.
        run_dir: The run folder; by default a new one in runs/. The same job with the same folder resumes.
        logger: "wandb" (the default), "tensorboard", a Lightning logger, or None for no logger.
        config_dir: A folder with your own YAML files and modules, or a list of them, like --config-dir.
        **settings: Any other top-level setting, such as model_dir, state, similarity, data_dir or report.

    Returns:
        The run's `Results`. Under torchrun or srun, every rank but the first gets None.

    Raises:
        WicexpError: A setting or the data is not valid, or `run_dir` holds another run.

    Examples:
        >>> run = wicexp.train("data=text", "data.path=corpus/", trainer={"max_steps": 1000}, run_dir="runs/mine")
        >>> run.model.embed(["She sat on the bank."])
    """
    keywords = _job_keywords(
        settings,
        logger,
        model=model,
        data=data,
        task=task,
        experiment=experiment,
        trainer=trainer,
        optimizer=optimizer,
        callbacks=callbacks,
        seed=seed,
        run_dir=run_dir,
        config_dir=config_dir,
    )
    config = compose_job(TrainConfig, overrides, keywords)
    results = run_training(config, equivalent_command("train", overrides, keywords))
    return cast(Results, results)  # Only ranks above 0 get None, and callers should not have to check for that.


def evaluate(
    model: ModelLike | Sequence[ModelLike] | None = None,
    tasks: TaskLike | Sequence[TaskLike] | None = None,
    *overrides: str,
    state: str | None = None,
    similarity: object = None,
    C: float | Sequence[float] | Literal["auto"] | None = None,
    device: str | None = None,
    run_dir: Location | None = None,
    logger: object = _Default.DEFAULT,
    config_dir: Location | Sequence[Location] | None = None,
    **settings: object,
) -> Results:
    """Score a model on one task or several, as `wicexp evaluate` does.

    A keyword that is left out takes its value from the overrides, or else its default. Overrides may come first, in
    place of `model` or `tasks`, as in `evaluate("task=usim")`.

    Args:
        model: A model folder, "hf:NAME", a `Model` or an `Encoder`. In a list, each model gets a run folder.
            If it is left out, the default model is scored.
        tasks: A name such as "wic", a `Task`, or a list of them. The default is WiC.
        *overrides: Settings as the command line takes them, such as "task.test=false".
        state: Which of the encoder's vectors to score, such as "hidden" or "layer2". The default is "all".
        similarity: "cosine", "dot", "weighted", "all" (the default), "best", "saved", a function of two arrays of
            vectors, a `Similarity`, or a list of these.
        C: The inverse regularisation strength of the logistic regression in the similarities "weighted" and "best".
            A list gives a row per value, and "auto" selects on dev.
        device: "auto" (a GPU if one works), "cpu", "cuda:1" and so on, for a model that is not open yet.
        run_dir: The run folder; by default a new one in runs/. A finished run there is returned, not repeated.
        logger: "wandb" (the default), "tensorboard", a Lightning logger, or None for no logger.
        config_dir: A folder with your own YAML files and modules, or a list of them, like --config-dir.
        **settings: Any other top-level setting, such as data_dir, precision, seed or report.

    Returns:
        The `Results`, with a record for each task, state and similarity.

    Raises:
        WicexpError: A setting, the model or the data is not valid, or `run_dir` holds another run.

    Examples:
        >>> results = wicexp.evaluate("runs/mine/model", ["wic", "mcl_wic"], state="predictor")
        >>> pandas.DataFrame(results.rows())
        >>> wicexp.evaluate(model=MyEncoder(), tasks="sample_pairs", similarity="cosine", logger=None)
    """
    keywords = _job_keywords(
        settings, logger, state=state, similarity=similarity, C=C, device=device, run_dir=run_dir, config_dir=config_dir
    )
    all_overrides, keywords = _split_positional_arguments([model, tasks, *overrides], keywords)
    config = compose_job(EvaluateConfig, all_overrides, keywords)
    return run_evaluation(config, equivalent_command("evaluate", all_overrides, keywords))


def sweep(
    models: ModelLike | Sequence[ModelLike] | None = None,
    tasks: TaskLike | Sequence[TaskLike] | None = None,
    *overrides: str,
    seeds: Sequence[int] | None = None,
    state: str | None = None,
    similarity: object = None,
    C: float | Sequence[float] | Literal["auto"] | None = None,
    run_dir: Location | None = None,
    logger: object = _Default.DEFAULT,
    config_dir: Location | Sequence[Location] | None = None,
    **settings: object,
) -> Results:
    """Run the whole study, as `wicexp sweep` does: every state, similarity and C, beside the baselines.

    A keyword that is left out takes its value from the overrides, or else its default. Overrides may come first, in
    place of `models` or `tasks`, as in `sweep("data=sample")`.

    Args:
        models: A model folder, "hf:NAME", a `Model` or an `Encoder`, or a list of them. Without any, a model is first
            trained for each of `seeds`.
        tasks: A name such as "wic", a `Task`, or a list of them. The default is WiC.
        *overrides: Settings as the command line takes them, such as "task.test=false".
        seeds: The seeds of the models to train, if `models` is left out.
        state: A single state to score, in place of all states.
        similarity: A similarity or a list of them, as for `evaluate`, to narrow or widen the study.
        C: The grid of the inverse regularisation of "weighted" and "best".
        run_dir: The folder of the study; by default a new one in runs/. Repeating a call runs only unfinished jobs.
        logger: "wandb" (the default), "tensorboard", a Lightning logger, or None for no logger.
        config_dir: A folder with your own YAML files and modules, or a list of them, like --config-dir.
        **settings: Any other top-level setting. Without `models`, also the settings of `train`, such as trainer.

    Returns:
        The `Results` of all the models. Its `page` is the study's report.

    Raises:
        WicexpError: A setting is not valid, or a model has failed. If only some models have failed, the error's
            `results` covers the models that finished.

    Examples:
        >>> study = wicexp.sweep(models=["runs/mine/model", "hf:bert-base-uncased"], tasks="wic")
        >>> study = wicexp.sweep("data=text", "data.path=corpus/", seeds=[0, 1, 2], run_dir="runs/study")
    """
    keywords = _job_keywords(
        settings, logger, seeds=seeds, state=state, similarity=similarity, C=C, run_dir=run_dir, config_dir=config_dir
    )
    all_overrides, keywords = _split_positional_arguments([models, tasks, *overrides], keywords)
    config = compose_job(SweepConfig, all_overrides, keywords)
    return run_sweep(config, equivalent_command("sweep", all_overrides, keywords))


def prepare(
    *overrides: str,
    data: str | Mapping[str, object] | None = None,
    cache_dir: Location | None = None,
    config_dir: Location | Sequence[Location] | None = None,
    **settings: object,
) -> Corpus:
    """Give the corpus that `train` would train on with the same arguments, and make its shards if they are missing.

    Args:
        *overrides: Settings as the command line takes them, such as "data.path=corpus/".
        data: A name such as "text" or "wikipedia", or a dictionary such as {"path": "corpus/", "min_count": 5}.
        cache_dir: Where the shards are kept; by default WICEXP_CACHE, or the user's cache folder.
        config_dir: A folder with your own YAML files and modules, or a list of them, like --config-dir.
        **settings: Any other top-level setting of `train`, such as data_dir, or model for its vocabulary's size.

    Returns:
        The `Corpus`, with its `vocabulary`, for `CorpusDataModule` and `LanguageModel`.

    Raises:
        WicexpError: A setting is not valid, or the text cannot be read.

    Examples:
        >>> corpus = wicexp.prepare("data=text", "data.path=corpus/")
        >>> data = wicexp.CorpusDataModule(corpus, batch_size=64)
    """
    keywords = _job_keywords(settings, _Default.DEFAULT, data=data, cache_dir=cache_dir, config_dir=config_dir)
    return prepare_corpus(compose_job(TrainConfig, overrides, keywords))


def write_report(
    runs: Location | Sequence[Location],
    page: Location | None = None,
    predictions: Mapping[str, Location] | Sequence[Location] | Location = (),
    compare: Sequence[Sequence[int]] = (),
    threshold: float | None = None,
    metric: Metric | str | None = None,
    *,
    rename: Mapping[str, str] | Sequence[str] = (),
    only: Sequence[str] = (),
) -> str:
    """Write one page about finished runs, as `wicexp report` does, and give its tables as text.

    Args:
        runs: A run folder, a folder that holds some, or `Results`; or a list of these.
        page: The HTML file, or a folder that exists. The default is report.html, inside `runs` if that is one folder.
        predictions: Other systems' tables with the columns id and score, by the systems' names. In a list, each
            system is named after its file.
        compare: Pairs of systems to test against each other, by their row numbers in the report. By default the
            system that was selected on dev is tested against every other system.
        threshold: The score above which `predictions` count as "same meaning". By default it is fitted on their
            train or dev rows.
        metric: The metric to score `predictions` with, if the task's metric is not registered.
        rename: New names for models, baselines, states or similarities: a mapping, or strings of the form OLD=NEW.
        only: The models, baselines, states or similarities to show. Hidden rows still count in the selection on dev
            and in the correction of p-values.

    Returns:
        The tables that the command prints, and a last line that says where the page is.

    Raises:
        WicexpError: A folder holds no finished run, or the page would replace a file that wicexp did not write.

    Examples:
        >>> print(wicexp.write_report(["runs/mine", "runs/other"], "both.html", compare=[(1, 2)]))
        >>> wicexp.write_report("runs/study", rename={"bilm_joint_small": "BiLM"}, only=["BiLM", "cosine"])
    """
    locations = [runs] if isinstance(runs, str | os.PathLike) else runs
    return report_on_runs(
        [user_path(location) for location in locations],
        page=Path(page) if page else None,
        other_systems=_files_by_name(predictions),
        compare=compare,
        threshold=threshold,
        metric=metric,
        rename=rename,
        only=only,
    )


def train_config(overrides: Sequence[str]) -> TrainConfig:
    """Give the config that the command `wicexp train` would run with."""
    return with_sample_data_fallback(compose_job(TrainConfig, overrides, {}))


def with_sample_data_fallback(config: TrainConfig, *, is_multirun: bool = False) -> TrainConfig:
    """Let the built-in sample data replace a missing corpus or WiC in a plain `wicexp train`.

    That may be a new user's first command, which should finish with no data and no network. A job that starts from a
    model, a job under -m and a job in Python are meant to give real scores, so they fail if their data is missing.
    """
    may_use_sample_data = not (is_multirun or config.model_dir or config.teacher)
    return config.with_samples(allowed=may_use_sample_data)


def _job_keywords(settings: Mapping[str, object], logger: object, **named: object) -> dict[str, object]:
    """Join the caller's keywords, with every path as a string. In `named`, None means that a keyword was left out."""
    keywords = {key: value for key, value in named.items() if value is not None}
    if logger is not _Default.DEFAULT:  # `logger=None` turns logging off, so that None is kept.
        keywords["logger"] = logger
    keywords.update(settings)
    return {key: _as_yaml_value(value) for key, value in keywords.items()}


def _as_yaml_value(value: object) -> object:
    """Convert paths to strings and tuples to lists, at every depth, so that the value looks as if read from YAML."""
    if isinstance(value, list | tuple):
        return [_as_yaml_value(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_yaml_value(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _split_positional_arguments(
    arguments: Sequence[object], keywords: Mapping[str, object]
) -> tuple[list[str], dict[str, object]]:
    """Return the overrides among the arguments, and the keywords with the model and the tasks added."""
    overrides = [str(argument) for argument in arguments if _is_override(argument)]
    others = [argument for argument in arguments if not _is_override(argument)]
    if len(others) > 2:
        raise WicexpError(f"After the model and the tasks come only overrides such as 'seed=1', not {others[2]!r:.40}.")
    model = others[0] if others else None
    tasks = others[1] if len(others) > 1 else None

    keywords = dict(keywords)
    if model is not None:
        keywords["model_dir"] = _as_yaml_value(model)
    if tasks is not None:
        if "task" in keywords:
            raise WicexpError(
                "The tasks are given twice, as `tasks` and as `task`. Keep `tasks`, and give the tasks' settings as "
                "overrides, such as 'task.test=false'."
            )
        keywords["task"] = _as_yaml_value(tasks)
    return overrides, keywords


def _is_override(argument: object) -> bool:
    """Return whether an argument is key=value. The name of an existing folder, such as lr=0.1, is a model instead."""
    if not (isinstance(argument, str) and _OVERRIDE.match(argument)):
        return False
    return not os.path.exists(argument)  # noqa: PTH110 (Path.exists raises an error for a very long name.)


def _files_by_name(files: Mapping[str, Location] | Sequence[Location] | Location) -> list[tuple[str, Path]]:
    """Give each system's name and file, in the order of the names. The default name is the file's, up to a dot."""
    if isinstance(files, Mapping):
        return sorted((name, user_path(file)) for name, file in files.items())
    locations = [files] if isinstance(files, str | os.PathLike) else files
    paths = [user_path(location) for location in locations]
    return sorted((path.name.partition(".")[0], path) for path in paths)
