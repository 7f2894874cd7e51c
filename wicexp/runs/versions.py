"""The versions of the code that a run was made with."""

import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

_PACKAGES = ("wicexp", "torch", "pytorch-lightning")
_GIT_STATUS = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
_GIT_TIMEOUT_SECONDS = 10


class _GitState(NamedTuple):
    commit: str
    is_dirty: bool
    """Whether tracked files differ from the commit."""


def code_versions() -> dict[str, str | bool | None]:
    """Give the versions of wicexp, its main libraries and Python, as run.json stores them.

    `git_commit` is the commit of the working folder, where a user's components tend to be. Outside a repository,
    it is the commit of wicexp's checkout. If the two commits differ, the checkout's commit is added as `wicexp_commit`.
    """
    versions: dict[str, str | bool | None] = {package: _installed_version(package) for package in _PACKAGES}
    versions["python"] = platform.python_version()

    root = Path(__file__).resolve().parents[2]
    is_checkout = (root / "conf").is_dir()
    checkout = _git_state(root) if is_checkout else None
    working_state = _git_state(Path.cwd()) or checkout
    versions["git_commit"] = working_state.commit if working_state else None
    versions["git_dirty"] = working_state.is_dirty if working_state else None
    if checkout and checkout.commit != versions["git_commit"]:
        versions["wicexp_commit"] = checkout.commit
    return versions


def _installed_version(package: str) -> str | None:
    """Give a package's version, or None if it is not installed."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _git_state(folder: Path) -> _GitState | None:
    """Return a folder's git state, or None without git, outside a repository, or before the first commit."""
    try:
        status = subprocess.run(_GIT_STATUS, cwd=folder, capture_output=True, check=True, timeout=_GIT_TIMEOUT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    lines = status.stdout.splitlines()
    commit = lines[0].split()[-1].decode()  # The first line is "# branch.oid COMMIT", or ends in "(initial)".
    if not commit.isalnum():
        return None
    changed_files = [line for line in lines if not line.startswith(b"#")]
    return _GitState(commit, is_dirty=bool(changed_files))
