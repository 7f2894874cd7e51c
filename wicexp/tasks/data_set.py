"""What the tasks on published data share: where the data is, and what others scored on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from wicexp.data.datasets import Download, find_data
from wicexp.errors import WicexpError
from wicexp.results.records import Published
from wicexp.tasks.base import Task


@dataclass
class DataSetTask(Task):
    name: str = ""
    path: str | None = None
    """A file, a folder or an archive. Without it, the data is looked for under `name` in data_dir, or downloaded."""
    url: str | None = None
    """A mirror: of the file if there is one download, and else of their folder."""
    title: str | None = None
    downloads: list[Download] = field(default_factory=list)
    published: list[Published] = field(default_factory=list)
    """From a baseline up to the highest."""

    def locate(self, name: str, files: Iterable[str], downloads: list[Download] | None = None) -> list[Path]:
        if not (self.path or files or self.downloads):
            raise WicexpError(f"task={self.name} needs your data in task.path.")
        wanted = list(map(self._mirrored, self.downloads if downloads is None else downloads))
        return find_data(name, self.title or name, self.path, files, wanted, self.context.paths)

    def unused_keys(self) -> Iterator[str]:
        yield from ("C", "seed") if self.context.control_seed is None else ("C",)
        if self.path or not self.downloads:
            yield "task.url"

    def _mirrored(self, download: Download) -> Download:
        if not self.url:
            return download
        url = self.url if len(self.downloads) == 1 else f"{self.url.rstrip('/')}/{download.name}"
        return replace(download, url=url, name=download.name)
