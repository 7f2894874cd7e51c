"""The jobs as functions: `train`, `evaluate`, `sweep`, `prepare` and `write_report`.

Each of the first four takes the command line's overrides as strings, and any top-level setting as a keyword. A
keyword's value may be what the command line would take, a dictionary of a section's keys, or an object.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import open_dict

from wicexp.components.component import TARGET
from wicexp.config import compose
from wicexp.config.build import build_config, known_keys
from wicexp.config.identity import flattened
from wicexp.config.schema import Config, EvaluateConfig, StudyConfig, TrainConfig
from wicexp.data.corpus import prepare as preparing
from wicexp.data.corpus.shards import Corpus
from wicexp.data.corpus.sources import find_sources
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.report import study_tables
from wicexp.report.files import check_report_files
from wicexp.report.leaderboard import leaderboard
from wicexp.report.other_systems import add_predictions
from wicexp.report.study import Study
from wicexp.results.metrics import Metric
from wicexp.results.stored_runs import MODEL, REPORT, find_runs, load_runs
from wicexp.runs import sweep as sweeping
from wicexp.runs import train as training
from wicexp.runs.inputs import check_job_outputs
from wicexp.runs.job_results import Results

Location = str | os.PathLike[str]

_OVERRIDE = re.compile(r"[+~]*[A-Za-z_][\w.@]*=")
_REFERRED_TO = {"run_dir", "seed", "data_dir", "cache_dir", "model_dir"}
"""A file may use these, as in ${run_dir}, so they are set before it is resolved."""
_FILES: dict[type, str] = {TrainConfig: "train", EvaluateConfig: "evaluate", StudyConfig: "sweep"}


def train(*overrides: str, **settings: Any) -> Results:
    """Train a model, score it, and save it in `run_dir`. Under torchrun or srun, all ranks but the first get None."""
    return training.train(job_config(TrainConfig, overrides, settings))  # type: ignore[return-value]


def evaluate(*arguments: Any, **settings: Any) -> Results:
    """evaluate(model, tasks, *overrides, **settings): score a location, Model or encoder, or a list of them."""
    return sweeping.evaluate_all(job_config(EvaluateConfig, *_sorted_out(arguments, settings)))


def sweep(*arguments: Any, **settings: Any) -> Results:
    """sweep(models, tasks, *overrides, **settings): the whole study. Without models, it trains them first."""
    return sweeping.sweep(job_config(StudyConfig, *_sorted_out(arguments, settings)))


def prepare(*overrides: str, **settings: Any) -> Corpus:
    """The corpus that `train` would train on, for a LightningDataModule."""
    return prepared(job_config(TrainConfig, overrides, settings))


def write_report(
    runs: Location | Sequence[Location],
    page: Location | None = None,
    predictions: Mapping[str, Location] | Sequence[Location] = (),
    compare: Sequence[Sequence[int]] = (),
    threshold: float | None = None,
    metric: Metric | str | None = None,
) -> str:
    """Write one page about finished runs, given as folders or as `Results`, and return its tables as text.

    `predictions` are other systems' tables of ids and scores, and `compare` pairs of numbers from the column #.
    """
    from wicexp.report.page import write_report as write_page

    locations = [user_path(location) for location in ([runs] if isinstance(runs, str | os.PathLike) else runs)]
    path = Path(page) if page else (locations[0] if len(locations) == 1 and locations[0].is_dir() else Path())
    is_named = not path.is_dir()
    path = path if is_named else path / REPORT
    if path.suffix.lower() not in (".html", ".htm"):
        raise WicexpError(f"{path} is not a page: give a name that ends in .html, or a folder that exists.")
    other_systems = _named_files(predictions)
    folders = find_runs(locations)
    models = [folder / MODEL for folder in folders]
    check_report_files(path, [*(file for _, file in other_systems), *models], is_named=is_named)
    study = Study([run for folder in folders for run in load_runs(folder)])
    for name, file in other_systems:
        add_predictions(study, file, name, threshold, metric)
    comparisons = study_tables.chosen_comparisons(study, compare)
    write_page(study, path, comparisons)
    tables = study_tables.summary_tables(study)
    tables += [study_tables.comparisons_table(section, comparisons) for section in study.sections]
    tables.append(leaderboard(study))
    return "\n\n".join([*(table.text() for table in tables if table.rows), f"The report is {path}"])


def _named_files(predictions: Mapping[str, Location] | Sequence[Location]) -> list[tuple[str, Path]]:
    """Each system's name and file, in the order of the names. A file without a name lends its own."""
    if isinstance(predictions, Mapping):
        return sorted((name, user_path(file)) for name, file in predictions.items())
    files = [predictions] if isinstance(predictions, str | os.PathLike) else predictions
    return sorted((path.name.partition(".")[0], path) for path in map(user_path, files))


def prepared(config: TrainConfig) -> Corpus:
    check_job_outputs(config, has_run_folder=False)
    words = None
    if config.model_dir and not config.model.is_tuned:
        from wicexp.models import store

        encoder: Any = store.load_encoder(store.find_model(config.model_dir))
        words = encoder.vocabulary, encoder.tokenizer
    return preparing.prepare(find_sources(config.data, config), config.data, config.cache_folder, words)


def train_config(overrides: list[str]) -> TrainConfig:
    """What the command `train` would run with."""
    config = job_config(TrainConfig, overrides, {})
    return replace(config, allows_samples=not config.model_dir)


def job_config(schema: type[Config], overrides: Sequence[str], settings: Mapping[str, Any]) -> Config:
    settings, name = {key: _without_paths(value) for key, value in settings.items()}, _FILES[schema]
    folders = settings.pop("config_dir", None) or []
    if not all(isinstance(override, str) for override in overrides):
        raise WicexpError(f"wicexp.{name} takes overrides as strings, such as 'seed=1'. Give an object as a keyword.")
    if settings.get("logger", True) in (None, False):
        settings["logger"] = "none"
    given = {*settings, *flattened(settings), *compose.given_keys(list(overrides))}
    given -= {key for key, value in settings.items() if isinstance(value, dict) and TARGET not in value}
    groups = {key: settings.pop(key) for key in compose.GROUPS if isinstance(settings.get(key), str)}
    chosen = settings.pop("task") if "task" in settings and not _is_some_keys(settings["task"]) else None
    # Parts that are handed over take the place of the default files, whose keys must not reach them.
    groups |= {} if chosen is None else {"task": "none"}
    arguments = compose.usual_overrides([*overrides, *(f"{key}={value}" for key, value in groups.items())])
    with compose.plain_errors(name, known_keys(schema)):
        loader = compose.new_loader(folders if isinstance(folders, list) else [folders])
        composed = compose.compose(loader, name, arguments)
        choices = dict(composed.hydra.runtime.choices)
        with open_dict(composed):
            for key in settings.keys() & _REFERRED_TO:
                composed[key] = compose.literal(settings[key]) if isinstance(settings[key], str | int) else None
        values = compose.plain_values(loader, name, arguments, composed, choices)
        if chosen is not None:
            values["task"] = {key: value for key, value in values["task"].items() if f"task.{key}" in given}
            items = chosen if isinstance(chosen, list) else [chosen]
            files = (compose.task_files(loader, item, composed) if isinstance(item, str) else [item] for item in items)
            values[compose.SEVERAL] = [file for some in files for file in some]
    for key, value in settings.items():
        if key == "optimizer":
            value = value if isinstance(value, dict) else {TARGET: value}
        elif key == "callbacks" and not isinstance(value, dict | list):
            value = [value]
        if isinstance(value, dict) and (TARGET not in value or key == "optimizer"):
            value = _merged(values.get(key) or {}, value)
        values[key] = value
    return build_config(schema, values, given)


def _merged(section: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {
        k: _merged(section[k], v)
        for k, v in changes.items()
        if isinstance(v, dict) and isinstance(section.get(k), dict)
    }
    return section | changes | nested


def _is_some_keys(value: Any) -> bool:
    return isinstance(value, dict) and TARGET not in value


def _without_paths(value: Any) -> Any:
    if isinstance(value, Results):
        return str(value.run_dir)
    if isinstance(value, list | tuple):
        return list(map(_without_paths, value))
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _sorted_out(arguments: Sequence[Any], settings: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """Tell the overrides from the model and the tasks."""

    def is_override(argument: Any) -> bool:
        return isinstance(argument, str) and bool(_OVERRIDE.match(argument)) and not os.path.exists(argument)  # noqa: PTH110

    others = [argument for argument in arguments if not is_override(argument)]
    if len(others) > 2:
        raise WicexpError(f"After the model and the tasks come only overrides such as 'seed=1', not {others[2]!r:.40}.")
    named = {key: value for key, value in zip(("model_dir", "task"), others, strict=False) if value is not None}
    if "tasks" in settings:
        named["task"] = settings.pop("tasks")
    if "task" in named and _is_some_keys(settings.get("task")):
        raise WicexpError("The tasks are given twice. Give their keys as overrides, such as 'task.test=false'.")
    return list(filter(is_override, arguments)), settings | named
