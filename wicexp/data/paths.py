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
    return user_path(os.environ.get("WICEXP_CACHE") or platformdirs.user_cache_path("wicexp"))


@dataclass
class Paths:
    data_dir: str | None
    cache_dir: str | None
    offline: bool
    allows_samples: bool = field(default=False, kw_only=True)
    """Whether the built-in samples may stand in for a corpus or for WiC that cannot be had. It is not a setting."""

    @staticmethod
    def from_environment(data_dir: str | os.PathLike[str] | None = None) -> "Paths":
        """For what takes no settings."""
        is_offline = os.environ.get("WICEXP_OFFLINE", "").lower() in ("1", "true")
        return Paths(os.fspath(data_dir or os.environ.get("WICEXP_DATA", "")) or None, None, is_offline)

    @property
    def data_folder(self) -> Path | None:
        if not self.data_dir:
            return None
        folder = user_path(self.data_dir)
        if not folder.is_dir():
            raise WicexpError(f"data_dir (WICEXP_DATA) is {self.data_dir}, but there is no such folder.")
        return folder

    @property
    def cache_folder(self) -> Path:
        return user_path(self.cache_dir) if self.cache_dir else default_cache_folder()
