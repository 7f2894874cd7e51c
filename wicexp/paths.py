"""Where data is looked for and kept."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from wicexp.errors import WicexpError


def default_cache_folder() -> Path:
    return Path(os.environ.get("WICEXP_CACHE") or platformdirs.user_cache_path("wicexp")).expanduser()


@dataclass
class Paths:
    data_dir: str | None
    cache_dir: str | None
    offline: bool

    @staticmethod
    def from_environment(data_dir: str | os.PathLike[str] | None = None) -> "Paths":
        """For what takes no settings."""
        is_offline = os.environ.get("WICEXP_OFFLINE", "").lower() in ("1", "true")
        return Paths(os.fspath(data_dir or os.environ.get("WICEXP_DATA", "")) or None, None, is_offline)

    @property
    def data_folder(self) -> Path | None:
        if not self.data_dir:
            return None
        folder = Path(self.data_dir).expanduser()
        if not folder.is_dir():
            raise WicexpError(f"data_dir (WICEXP_DATA) is {self.data_dir}, but there is no such folder.")
        return folder

    @property
    def cache_folder(self) -> Path:
        return Path(self.cache_dir).expanduser() if self.cache_dir else default_cache_folder()
