"""Where data is looked for and kept."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from wicexp.errors import WicexpError


def user_path(location: str | os.PathLike[str]) -> Path:
    """Expand a leading ~. A name such as ~50, which is nobody's home folder, stays as it is."""
    return Path(os.path.expanduser(location))  # noqa: PTH111 (Path.expanduser raises an error for such a name.)


def default_cache_folder() -> Path:
    """Return WICEXP_CACHE, or else the platform's cache folder for wicexp."""
    return user_path(os.environ.get("WICEXP_CACHE") or platformdirs.user_cache_path("wicexp"))


@dataclass
class Paths:
    """A job's data folder and cache folder, and whether the job may download files."""

    data_dir: str | None
    cache_dir: str | None
    offline: bool
    allows_samples: bool = field(default=False, kw_only=True)
    """Whether a built-in sample may replace a corpus or WiC that is unavailable. Users cannot set this field."""

    @staticmethod
    def from_environment(data_dir: str | os.PathLike[str] | None = None) -> "Paths":
        """Read the WICEXP_ variables, for a call that takes no settings. `data_dir` overrides WICEXP_DATA."""
        location = os.fspath(data_dir) if data_dir else os.environ.get("WICEXP_DATA")
        is_offline = os.environ.get("WICEXP_OFFLINE", "").lower() in ("1", "true")
        return Paths(data_dir=location or None, cache_dir=None, offline=is_offline)

    @property
    def data_folder(self) -> Path | None:
        """The folder that `data_dir` names, which must exist, or None if `data_dir` is not set."""
        if not self.data_dir:
            return None
        folder = user_path(self.data_dir)
        if not folder.is_dir():
            raise WicexpError(f"data_dir (WICEXP_DATA) is {self.data_dir}, but there is no such folder.")
        return folder

    @property
    def cache_folder(self) -> Path:
        """The folder that `cache_dir` names, or else the default cache folder."""
        return user_path(self.cache_dir) if self.cache_dir else default_cache_folder()
