"""Import the user's modules from the folders that this job names, whatever an earlier job in the process imported."""

import importlib
import linecache
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from wicexp.components.user_code import is_library
from wicexp.errors import WicexpError

_config_folders: list[Path] = []
"""The folders that the latest job named with --config-dir."""
_imported: dict[str, tuple[Path, bytes]] = {}
"""The user's modules that wicexp imported, each with its file's path and the file's content at import."""


class _AddedFolder(str):
    """An entry of `sys.path` that wicexp put there, and so may take out again."""


def start_job(config_folders: Sequence[Path]) -> None:
    """Import from these folders, then the working folder. Modules of other folders, and edited ones, are unloaded."""
    _config_folders[:] = config_folders
    _update_path()
    was_edited = any(not file.is_file() or file.read_bytes() != content for file, content in _imported.values())
    if was_edited:
        _forget_modules()


def config_folders() -> list[Path]:
    """Return the folders that the user named with --config-dir, for the latest job."""
    return list(_config_folders)


@contextmanager
def importing(top_module: str, label: str) -> Iterator[None]:
    """Prepare to import from `top_module`, and record the user's modules that load. `label` is for messages."""
    if top_module == "wicexp":  # This is the common case, and it involves none of the user's folders.
        yield
        return
    _update_path()
    _refuse_other_module(top_module, label)
    already_loaded = set(sys.modules)
    yield
    for name in sys.modules.keys() - already_loaded:
        module = sys.modules[name]
        if not is_library(module) and module.__file__:
            file = Path(module.__file__)
            if any(file.is_relative_to(folder) for folder in _added_folders()):
                _imported[name] = file, file.read_bytes()


def _update_path() -> None:
    """Put the job's folders last in `sys.path`, so that they hide no library."""
    job_folders = [str(folder) for folder in [*_config_folders, Path.cwd()]]
    wanted = list(dict.fromkeys(job_folders))  # Drops repeats, and keeps the order.
    kept = [folder for folder in sys.path if not isinstance(folder, _AddedFolder)]
    added = [_AddedFolder(folder) for folder in wanted if folder not in kept]
    if added != _added_folders():
        _forget_modules()
    sys.path[:] = [*kept, *added]
    importlib.invalidate_caches()


def _added_folders() -> list[str]:
    return [folder for folder in sys.path if isinstance(folder, _AddedFolder)]


def _forget_modules() -> None:
    for name in _imported:
        sys.modules.pop(name, None)
    _imported.clear()
    linecache.checkcache()


def _refuse_other_module(name: str, label: str) -> None:
    """Refuse a module in a config folder if the program has already imported another file under the same name."""
    loaded = sys.modules.get(name)
    if is_library(loaded) or not (loaded and loaded.__file__):
        return
    candidates = []
    for folder in _config_folders:
        candidates += [folder / f"{name}.py", folder / name / "__init__.py"]
    intended_file = next(filter(Path.is_file, candidates), None)
    if intended_file and intended_file.resolve() != Path(loaded.__file__).resolve():
        raise WicexpError(
            f"Cannot import {label} from {intended_file}, since this program has already imported {loaded.__file__} "
            "under that name. Rename one of them, or start a new process."
        )
