"""Components by name. Built-in and third-party components are registered alike, and imported on first use."""

import importlib
import inspect
import traceback
from functools import cache, reduce
from types import ModuleType
from typing import Any

from wicexp.components import user_modules
from wicexp.errors import WicexpError

PYTHON = "py:"
"""The prefix of an import path where a setting takes a name, as in model_dir=py:my_module.MyEncoder."""
GROUPS = ("encoders", "similarities", "metrics", "tasks", "models", "optimizers", "callbacks", "loggers")
"""An installed package registers a component with an entry point in the group wicexp.encoders, and so on."""

_TARGET_ONLY = {"tasks:auto": "wicexp.tasks.pairs.task:WicOrSample"}
"""Names that serve only as a `_target_`. Results record such a class under the registered name of its base class."""
_RELEASED_TARGETS = {
    "wicexp.training.bilm.settings.BiLMConfig": "models:bilm",
    "wicexp.training.word2vec.settings.Word2VecConfig": "models:word2vec",
    "wicexp.training.pairs.settings.FineTuneConfig": "models:finetune",
    "wicexp.training.senses.settings.SenseConfig": "models:senses",
    "wicexp.training.optimizer.TableAdam": "optimizers:adam",
    "wicexp.training.optimizer.TableSgd": "optimizers:sgd",
    "wicexp.report.tracker.LoggerConfig": "loggers:wandb",
    "wicexp.tasks.texts.task.TextTask": "tasks:imdb",
}
"""The import paths in the YAML files that earlier releases wrote and shipped, each with its current `_target_`."""

_components: dict[str, dict[str, object]] = {group: {} for group in GROUPS}


def register(group: str, name: str, part: object) -> None:
    """Give a component a name within this process, so that settings and model folders can refer to it.

    Args:
        group: The kind of component, such as "encoders", "similarities", "metrics", "tasks" or "models".
        name: The name, which then works as a setting's value, as in `model=NAME`.
        part: A class or a function, or its import path as "module:name". A path is imported on first use.

    Raises:
        WicexpError: If there is no such group, or a built-in component has that name.
    """
    if group not in GROUPS:
        raise WicexpError(f"There is no group of components called {group}: give one of {', '.join(GROUPS)}.")
    if is_builtin(_components[group].get(name)):
        raise WicexpError(f"wicexp has {name} among its own {group}. Register yours under another name.")
    _components[group][name] = part


def registered(group: str) -> dict[str, object]:
    """Return each component of a group, or its import path, by its name. Nothing is imported."""
    _read_entry_points()
    return dict(_components[group])


def builtin_components(group: str) -> list[Any]:
    """Import and return wicexp's own components of a group."""
    return [find(group, name) for name, entry in _components[group].items() if is_builtin(entry)]


def is_registered(group: str, name: str) -> bool:
    """Return whether the group has a component of this name."""
    # Look in `_components` first, so that a built-in name needs no slow search for entry points.
    return name in _components[group] or name in registered(group)


def find(group: str, name: str) -> Any:  # noqa: ANN401
    """Return the component that is registered under this name, and import it if necessary."""
    if not is_registered(group, name):
        raise WicexpError(
            f"{name!r:.80} is not among the registered {group}, which are {', '.join(registered(group)) or 'none'}. "
            "Install the package that provides it, or upgrade wicexp."
        )
    entry = _components[group][name]
    if isinstance(entry, str):
        return import_component(entry, f"{name} ({entry})")
    return entry


def find_target(target: str, label: str) -> object:
    """Return what a `_target_` names, which is either GROUP:NAME or an import path. `label` names it in messages."""
    target = _RELEASED_TARGETS.get(target, target)
    group, _, name = target.partition(":")
    if group in GROUPS and is_registered(group, name):
        return find(group, name)
    return import_component(_TARGET_ONLY.get(target, target), label)


def builtin_target(group: str, component: object) -> str:
    """Return the `_target_` for a built-in class: GROUP:NAME, which stays valid when the class moves."""
    path = import_path(component)
    for target, other_path in _TARGET_ONLY.items():
        if other_path.replace(":", ".") == path:
            return target
    name = name_of(group, component)
    return f"{group}:{name}" if name else path


def is_builtin_target(target: str) -> bool:
    """Return whether a `_target_` names one of wicexp's own components."""
    group, _, name = target.partition(":")
    return is_builtin(target) or target in _TARGET_ONLY or is_builtin(_components.get(group, {}).get(name))


def name_of(group: str, component: object) -> str | None:
    """Return the name under which this very class or function is registered, or None."""
    for name, entry in registered(group).items():
        if entry is component:
            return name
        # Only a path that ends in the right name is worth importing.
        may_match = isinstance(entry, str) and entry.replace(":", ".").endswith(f".{short_name(component)}")
        if may_match and find(group, name) is component:
            return name
    return None


def import_component(path: str, label: str) -> Any:  # noqa: ANN401
    """Import `module.name` or `module:name`. The user's folders are searched last, so that they hide no library."""
    names = path.removeprefix(PYTHON).replace(":", ".").split(".")
    if len(names) < 2 or not all(name.isidentifier() for name in names):
        raise WicexpError(f"Cannot import {label}: write the module and the name in it, as in my_module.MyClass.")
    module_name, *attributes = names
    with user_modules.importing(module_name, label):
        module = _import_module(module_name, label)
        # In a.b.c.Name, any of b and c may be a submodule or an attribute. Import as many submodules as possible.
        while len(attributes) > 1 and _may_have_submodule(module, attributes[0]):
            module_name += f".{attributes.pop(0)}"
            module = _import_module(module_name, label)
    try:
        return reduce(getattr, attributes, module)
    except AttributeError as error:
        raise WicexpError(f"Cannot import {label}: {module.__name__} has no {'.'.join(attributes)}.") from error


def import_path(component: object) -> str:
    """Return the dotted path of a class or a function. For any other object, return the path of its class."""
    definition = component if inspect.isclass(component) or inspect.isroutine(component) else type(component)
    return f"{definition.__module__}.{definition.__qualname__}"


def short_name(component: object) -> str:
    """Return the last name in the component's import path."""
    return import_path(component).rpartition(".")[2]


def is_builtin(component: object) -> bool:
    """Return whether a component, or its import path, belongs to wicexp itself."""
    path = component if isinstance(component, str) else import_path(component)
    return path.startswith("wicexp.")


def _may_have_submodule(module: ModuleType, name: str) -> bool:
    """Return whether the module is a package in which `name` is not already a class or a function."""
    is_package = hasattr(module, "__path__")
    return is_package and not callable(vars(module).get(name))


def _import_module(name: str, label: str) -> ModuleType:
    """Import a module, and turn a failure into one message that gives the cause. `label` names the component."""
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
            if entry.name not in _components[group]:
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
register("metrics", "geometric_mean", "wicexp.tasks.wsi.task:GEOMETRIC_MEAN")
register("tasks", "graded", "wicexp.tasks.graded.task:GradedTask")
register("tasks", "wsd", "wicexp.tasks.wsd.task:SenseTask")
register("tasks", "lexsub", "wicexp.tasks.lexsub.task:SubstitutionTask")
register("tasks", "dwug", "wicexp.tasks.usage_graphs.task:UsageGraphTask")
register("tasks", "wsi", "wicexp.tasks.wsi.task:InductionTask")
register("tasks", "pairs", "wicexp.tasks.pairs.task:PairTask")
register("tasks", "imdb", "wicexp.tasks.classification.task:TextTask")
register("tasks", "lm", "wicexp.tasks.lm.task:LanguageModelTask")
register("models", "bilm", "wicexp.models.bilm.trainable:TrainableBiLM")
register("models", "word2vec", "wicexp.models.static.trainable:TrainableWord2Vec")
register("models", "finetune", "wicexp.models.finetune.trainable:TrainableFineTuning")
register("models", "senses", "wicexp.models.sense.trainable:TrainableSenseTuning")
register("optimizers", "adam", "wicexp.models.bilm.optimizer:TableAdam")
register("optimizers", "sgd", "wicexp.models.bilm.optimizer:TableSgd")
register("loggers", "wandb", "wicexp.report.tracking.wandb_run:LoggerConfig")
