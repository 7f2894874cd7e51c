"""Turn the group `task` into a list with one section of settings for each task. Each task's file is composed alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from wicexp.components.checks import require
from wicexp.components.component import HYDRA_TARGET_KEY, Component, unknown_setting
from wicexp.config.compose import compose, merge_sections, resolve_section
from wicexp.errors import WicexpError

NO_TASK = "none"

_SUITE_KEY = "tasks"
"""The key under which a suite's file lists the names of its tasks."""
_DATA_KEYS = ("path", "files", "file", "downloads")
"""The keys with which a task's file says where its data is."""


@dataclass
class TaskChoice:
    """The tasks that a job chose, and the user's changes, which `sections` applies to the tasks."""

    tasks: list[Any]
    """For each task, its section of settings, or the class or object that was passed in Python."""
    changes: dict[str, Any] = field(default_factory=dict)
    """The user's `task.KEY` settings, and under a task's name its `task.NAME.KEY` settings."""

    def sections(self) -> list[Any]:
        """Return the tasks with the changes applied: task.KEY to each task with that key, task.NAME.KEY to NAME."""
        tasks = [dict(task) if isinstance(task, Mapping) else task for task in self.tasks]
        sections = [task for task in tasks if isinstance(task, dict)]
        shared_changes = dict(self.changes)
        changes_by_name = {}
        for section in sections:
            name = section.get("name")
            if isinstance(name, str) and isinstance(shared_changes.get(name), dict):
                changes_by_name[name] = shared_changes.pop(name)

        is_single_task = len(tasks) == len(sections) == 1
        for key, value in shared_changes.items():
            recipients = sections if is_single_task else _recipients(sections, key, value, changes_by_name)
            for section in recipients:
                section.update(merge_sections(section, {key: value}))
        for section in sections:
            section.update(_with_changes_by_name(section, changes_by_name))
        return tasks


@dataclass
class TaskFiles:
    """Reads the files of the group `task`."""

    loader: ConfigLoader
    root: DictConfig = field(default_factory=OmegaConf.create)
    """The job's other settings, which a file may refer to, as in ${data_dir}. `resolve` overwrites `root.task`."""
    search_path: list[str] = field(default_factory=list)
    """The job's override of hydra.searchpath, if any. The loader needs it in every call."""

    def read(self, name: str) -> dict[str, Any]:
        """Return the settings in one file. The task's name defaults to the file's."""
        names = self.loader.get_group_options("task", overrides=self.search_path)
        if name not in names:
            raise WicexpError(f"task={name} is not valid: give one of {', '.join(names)}.")
        section = compose(self.loader, None, [*self.search_path, f"+task='{name}'"]).get("task")
        return {"name": name} | self.resolve(section)

    def read_all(self, names: list[str]) -> list[dict[str, Any]]:
        """Return a section for each named task. A suite is expanded into its tasks, and "none" is skipped."""
        sections = []
        for name in names:
            section = self.read(name)
            if _is_suite(section):
                sections += [self.read(member) for member in section[_SUITE_KEY]]
            elif not _is_no_task(section):
                sections.append(section)
        return sections

    def resolve(self, section: DictConfig | None) -> dict[str, Any]:
        """Return a section's plain values with references resolved as if the section were the job's `task`."""
        self.root.task = section or {}
        return resolve_section(self.root.task)


def chosen_tasks(files: TaskFiles, section: object, default_name: str | None) -> TaskChoice:
    """Read the composed section `task`. It holds one task, a suite, no task, or a saved run's several tasks."""
    if not isinstance(section, dict):
        raise WicexpError(f"task={section} is not valid here: this config has its tasks. Give their keys, as task.KEY.")
    settings = dict(section)
    if default_name:
        settings.setdefault("name", default_name)
    if HYDRA_TARGET_KEY in settings:
        return TaskChoice([settings])

    if _is_suite(settings):
        settings.pop("name", None)
        return TaskChoice(files.read_all(settings.pop(_SUITE_KEY)), changes=settings)
    is_saved_list = isinstance(settings.get("name"), list)  # A run's config.yaml stores several tasks this way.
    if is_saved_list:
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
    return isinstance(section.get(_SUITE_KEY), list) and HYDRA_TARGET_KEY not in section


def _is_no_task(section: dict[str, Any]) -> bool:
    return section.get("name") == NO_TASK and HYDRA_TARGET_KEY not in section


def _recipients(
    sections: list[dict[str, Any]], key: str, value: object, changes_by_name: dict[str, dict[str, Any]]
) -> list[dict[str, Any]]:
    """Return the sections of the tasks that `task.key=value` applies to, and refuse a key that no task takes."""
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

    # Among several tasks, task.path is meant for the one task that has no data yet.
    without_data = []
    for section in recipients:
        if not _has_data(_with_changes_by_name(section, changes_by_name)):
            without_data.append(section)
    if len(without_data) != 1:
        raise WicexpError("task.path could be meant for several of these tasks. Give task.NAME.path=... instead.")
    return without_data


def _with_changes_by_name(section: dict[str, Any], changes_by_name: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return a task's section with the user's `task.NAME.KEY` settings for that task applied."""
    name = section.get("name", "")
    return merge_sections(section, changes_by_name.get(name, {}))


def _has_data(section: dict[str, Any]) -> bool:
    """Return whether a task's settings name its data. A task with the key `url` can download its data."""
    return "url" in section or any(section.get(key) for key in _DATA_KEYS)
