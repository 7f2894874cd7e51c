"""Parts by name. wicexp's own and those of installed packages are registered alike, and imported only when used."""

import importlib
import inspect
import traceback
from functools import cache, reduce
from typing import Any

from wicexp.components import user_modules
from wicexp.errors import WicexpError

PYTHON = "py:"
"""Marks an import path where a setting takes a name, as in model_dir=py:my_module.MyEncoder."""
GROUPS = ("encoders", "similarities", "metrics", "tasks", "models", "optimizers", "callbacks", "loggers")
"""An installed package registers a part with an entry point in the group wicexp.encoders, and so on."""

_parts: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}


def register(group: str, name: str, part: Any) -> None:
    """Give a name to a class or a function, or to the import path of one."""
    if group not in GROUPS:
        raise WicexpError(f"There is no group of parts called {group}: give one of {', '.join(GROUPS)}.")
    if is_ours(_parts[group].get(name)):
        raise WicexpError(f"wicexp has {name} among its own {group}. Register yours under another name.")
    _parts[group][name] = part


def registered(group: str) -> dict[str, Any]:
    """Every part of a group by its name, without importing any."""
    _read_entry_points()
    return dict(_parts[group])


def is_registered(group: str, name: str) -> bool:
    return name in _parts[group] or name in registered(group)


def find(group: str, name: str) -> Any:
    if not is_registered(group, name):
        raise WicexpError(
            f"{name!r:.80} is not among the registered {group}, which are {', '.join(registered(group)) or 'none'}. "
            "Install the package that provides it, or upgrade wicexp."
        )
    part = _parts[group][name]
    return import_component(part, f"{name} ({part})") if isinstance(part, str) else part


def name_of(group: str, part: Any) -> str | None:
    """The name under which this very class or function is registered."""
    for name, candidate in registered(group).items():
        is_likely = isinstance(candidate, str) and candidate.replace(":", ".").endswith(f".{short_name(part)}")
        if candidate is part or (is_likely and find(group, name) is part):
            return name
    return None


def import_component(path: str, label: str) -> Any:
    """Import `module.name` or `module:name`. The working folder is searched last, so that it hides no library."""
    names = path.removeprefix(PYTHON).replace(":", ".").split(".")
    if len(names) < 2 or not all(name.isidentifier() for name in names):
        raise WicexpError(f"Cannot import {label}: write the module and the name in it, as in my_module.MyClass.")
    with user_modules.importing(names[0], label):
        module, depth = _import_module(names[0], label), 1
        while depth < len(names) - 1 and hasattr(module, "__path__") and not callable(vars(module).get(names[depth])):
            module, depth = _import_module(".".join(names[: depth + 1]), label), depth + 1
    try:
        return reduce(getattr, names[depth:], module)
    except AttributeError as error:
        raise WicexpError(f"Cannot import {label}: {module.__name__} has no {'.'.join(names[depth:])}.") from error


def import_path(part: Any) -> str:
    """Of a class or a function. For any other object, that of its class."""
    named = part if inspect.isclass(part) or inspect.isroutine(part) else type(part)
    return f"{named.__module__}.{named.__qualname__}"


def short_name(part: Any) -> str:
    return import_path(part).rpartition(".")[2]


def is_ours(part: Any) -> bool:
    return (part if isinstance(part, str) else import_path(part)).startswith("wicexp.")


def _import_module(name: str, label: str) -> Any:
    try:
        return importlib.import_module(name)
    except SyntaxError as error:
        raise WicexpError(f"Cannot import {label}: {error.filename}, line {error.lineno}: {error.msg}.") from error
    except ImportError as error:
        if error.name == name and isinstance(error, ModuleNotFoundError):
            cause = f"there is no module {name} in the working folder, in --config-dir or among the installed ones"
        else:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{frame.filename}, line {frame.lineno}: {error}"
        raise WicexpError(f"Cannot import {label}: {cause}.") from error


@cache
def _read_entry_points() -> None:
    from importlib.metadata import entry_points

    installed = entry_points()
    for group in GROUPS:
        for entry in installed.select(group=f"wicexp.{group}"):
            if entry.name not in _parts[group]:
                register(group, entry.name, entry.value)


register("encoders", "bilm", "wicexp.models.bilm.encoder:BiLMEncoder")
register("encoders", "static", "wicexp.models.static.encoder:StaticEncoder")
register("encoders", "hf", "wicexp.models.hf.encoder:HfEncoder")
register("encoders", "elmo", "wicexp.models.elmo.encoder:ElmoEncoder")
register("encoders", "sense", "wicexp.models.sense.encoder:SenseEncoder")
register("similarities", "weighted", "wicexp.similarity.fitted:Similarity")
register("similarities", "dot", "wicexp.similarity.fitted:dot_products")
register("similarities", "cosine", "wicexp.similarity.fitted:cosines")
register("similarities", "best", "wicexp.similarity.combined:Combination")
register("metrics", "accuracy", "wicexp.results.metrics:ACCURACY")
register("metrics", "spearman", "wicexp.results.metrics:SPEARMAN")
register("metrics", "f1", "wicexp.results.metrics:F1")
register("metrics", "gap", "wicexp.results.metrics:GAP")
register("tasks", "graded", "wicexp.tasks.graded.task:GradedTask")
register("tasks", "wsd", "wicexp.tasks.wsd.task:SenseTask")
register("tasks", "lexsub", "wicexp.tasks.lexsub.task:SubstitutionTask")
register("tasks", "dwug", "wicexp.tasks.usage_graphs.task:UsageGraphTask")
register("tasks", "pairs", "wicexp.tasks.pairs.task:PairTask")
register("tasks", "imdb", "wicexp.tasks.classification.task:TextTask")
register("tasks", "lm", "wicexp.tasks.lm.task:LanguageModelTask")
register("models", "bilm", "wicexp.models.bilm.config:BiLMConfig")
register("models", "word2vec", "wicexp.models.static.config:Word2VecConfig")
register("models", "finetune", "wicexp.models.finetune.config:FineTuneConfig")
register("models", "senses", "wicexp.models.sense.config:SenseConfig")
register("optimizers", "adam", "wicexp.training.optimizer:TableAdam")
register("optimizers", "sgd", "wicexp.training.optimizer:TableSgd")
register("loggers", "wandb", "wicexp.report.tracking.wandb_run:LoggerConfig")
