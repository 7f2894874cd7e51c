"""The versions of the code that a run was made with."""

import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any


def versions() -> dict[str, Any]:
    """`git_commit` is that of the working folder, where a user's parts usually are, or else of wicexp's checkout."""
    found: dict[str, Any] = {name: installed_version(name) for name in ("wicexp", "torch", "pytorch-lightning")}
    found["python"] = platform.python_version()
    root = Path(__file__).resolve().parents[2]
    checkout = _commit(root) if (root / "conf").is_dir() else None
    commit, is_dirty = _commit(Path.cwd()) or checkout or (None, None)
    found |= {"git_commit": commit, "git_dirty": is_dirty}
    return found | ({"wicexp_commit": checkout[0]} if checkout and checkout[0] != commit else {})


def installed_version(package: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return None


def _commit(folder: Path) -> tuple[str, bool] | None:
    """The commit, and whether tracked files differ from it."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    with suppress(OSError, subprocess.SubprocessError):
        lines = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=10).stdout.splitlines()
        if (commit := lines[0].split()[-1].decode()).isalnum():
            return commit, any(not line.startswith(b"#") for line in lines)
    return None
