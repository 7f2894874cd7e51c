"""Turn the group `task` into a list with one section of settings for each task. Each task's file is composed alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from wicexp.components.checks import require
from wicexp.components.component import TARGET, Component, unknown_setting
from wicexp.config.compose import compose, merge_sections, resolve_section
from wicexp.errors import WicexpError

NO_TASK = "none"

_SUITE_KEY = "tasks"
"""The key under which a suite's file lists the names of its tasks."""
_DATA_KEYS = ("path", "files", "file", "downloads")
"""The keys with which a task's file says where its data is."""


@dataclass
class TaskChoice:
    """The tasks that a job chose, before the user's changes are given to them."""

    tasks: list[Any]
    """For each task, its section of settings, or the class or object that was passed in Python."""
    changes: dict[str, Any] = field(default_factory=dict)
    """The user's `task.KEY` settings, and under a task's name its `task.NAME.KEY` settings."""

    def sections(self) -> list[Any]:
        """Return the tasks with the changes applied: task.KEY to each that takes the key, and task.NAME.KEY to one."""
        tasks = [dict(task) if isinstance(task, Mapping) else task for task in self.tasks]
        sections = [task for task in tasks if isinstance(task, dict)]
        shared_changes = dict(self.changes)
        own_changes = {}
        for section in sections:
            name = section.get("name")
            if isinstance(name, str) and isinstance(shared_changes.get(name), dict):
                own_changes[name] = shared_changes.pop(name)

        for key, value in shared_changes.items():
            is_alone = len(tasks) == len(sections) == 1
            recipients = sections if is_alone else _recipients(sections, key, value, own_changes)
            for section in recipients:
                section.update(merge_sections(section, {key: value}))
        for section in sections:
            section.update(merge_sections(section, own_changes.get(section.get("name", ""), {})))
        return tasks


@dataclass
class TaskFiles:
    """Reads the files of the group `task`."""

    loader: ConfigLoader
    root: DictConfig = field(default_factory=OmegaConf.create)
    """The job's other settings, which a file may refer to, as in ${data_dir}. Its section `task` is overwritten."""
    search_path: list[str] = field(default_factory=list)
    """The job's override of hydra.searchpath, if it has one. The loader does not remember it."""

    def read(self, name: str) -> dict[str, Any]:
        """Return the settings in one file. The task's name defaults to the file's."""
        names = self.loader.get_group_options("task", overrides=self.search_path)
        if name not in names:
            raise WicexpError(f"task={name} is not valid: give one of {', '.join(names)}.")
        section = compose(self.loader, None, [*self.search_path, f"+task='{name}'"]).get("task")
        return {"name": name} | self.resolve(section)

    def read_all(self, names: list[str]) -> list[dict[str, Any]]:
        """Return a section for each of these tasks, where a suite stands for its tasks and none for nothing."""
        sections = []
        for name in names:
            section = self.read(name)
            if _is_suite(section):
                sections += [self.read(member) for member in section[_SUITE_KEY]]
            elif not _is_no_task(section):
                sections.append(section)
        return sections

    def resolve(self, section: DictConfig | None) -> dict[str, Any]:
        """Return a section's plain values as they would be if it were the job's only task."""
        self.root.task = section or {}
        return resolve_section(self.root.task)


def chosen_tasks(files: TaskFiles, section: object, default_name: str | None) -> TaskChoice:
    """Read the composed section `task`, which is one task, a suite, none, or the several of a run's config.yaml."""
    if not isinstance(section, dict):
        raise WicexpError(f"task={section} is not valid here: this config has its tasks. Give their keys, as task.KEY.")
    settings = dict(section)
    if default_name:
        settings.setdefault("name", default_name)
    if TARGET in settings:
        return TaskChoice([settings])

    if _is_suite(settings):
        settings.pop("name", None)
        return TaskChoice(files.read_all(settings.pop(_SUITE_KEY)), changes=settings)
    if isinstance(settings.get("name"), list):
        names = settings.pop("name")
        require(all(name in settings for name in names), "task.name", names, "one name. For several, write task=[a,b]")
        sections = [settings.pop(name) for name in names]
        return TaskChoice(sections, changes=settings)
    if _is_no_task(settings):
        del settings["name"]
        return TaskChoice([], changes=settings)
    return TaskChoice([settings])


def listed_tasks(files: TaskFiles, config_name: str, overrides: list[str]) -> TaskChoice | None:
    """Return the tasks of `task=[a,b]`, or None if the job lists none.

    Hydra merges such files into one section, which is of no use. So each file is composed alone, and the job is
    composed once more without them, which leaves only the user's changes in its section `task`.
    """
    overrides = [*files.search_path, *overrides]
    names = []
    for default in files.loader.compute_defaults_list(config_name, overrides, RunMode.RUN).defaults:
        path = default.config_path or ""
        is_included_by_a_task = (default.parent or "").startswith("task/")
        if path.startswith("task/") and not is_included_by_a_task:
            names.append(path.removeprefix("task/"))
    if not names:
        return None
    without_tasks = compose(files.loader, config_name, [*overrides, f"task={NO_TASK}"])
    changes = files.resolve(without_tasks.task)
    del changes["name"]
    return TaskChoice(files.read_all(names), changes)


def _is_suite(section: dict[str, Any]) -> bool:
    return isinstance(section.get(_SUITE_KEY), list) and TARGET not in section


def _is_no_task(section: dict[str, Any]) -> bool:
    return section.get("name") == NO_TASK and TARGET not in section


def _recipients(
    sections: list[dict[str, Any]], key: str, value: object, own_changes: dict[str, dict[str, Any]]
) -> list[dict[str, Any]]:
    """Return those of several tasks that `task.key=value` is meant for, and refuse a key that is meant for none."""
    recipients = []
    for section in sections:
        if Component.of("task", section).takes(key):
            recipients.append(section)
        elif key == "test" and not value:
            raise WicexpError(f"The task {section.get('name')} has no key test, so task.test=false cannot hold for it.")
    if not recipients:
        known = [f"task.{name}" for section in sections for name in section]
        raise unknown_setting(f"task.{key}", known, "None of the tasks takes it.")
    if key != "path" or len(recipients) == 1:
        return recipients

    without_data = []
    for section in recipients:
        if not _has_data(section | own_changes.get(section.get("name", ""), {})):
            without_data.append(section)
    if len(without_data) != 1:
        raise WicexpError("task.path could be meant for several of these tasks. Give task.NAME.path=... instead.")
    return without_data


def _has_data(section: dict[str, Any]) -> bool:
    """Return whether a task's settings name its data. One that has the key `url` knows where to download it."""
    return "url" in section or any(section.get(key) for key in _DATA_KEYS)
