"""The base class of the tasks on published data sets, which finds or downloads the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from typing_extensions import override

from wicexp.components.traits import Trait, traits
from wicexp.data.datasets import Download, find_data
from wicexp.errors import WicexpError
from wicexp.results.records import Published
from wicexp.tasks.base import Task


@dataclass
class DataSetTask(Task):
    """A task whose data is the user's own, or is found in data_dir, or is downloaded.

    Attributes:
        name: The name of the data set, and of its folder in data_dir.
        path: The user's own data, as a file, a folder or an archive.
        url: The URL of a mirror. It names the file if there is one download, and the folder if there are several.
        title: The name in tables.
        downloads: The files to download if data_dir lacks the data.
        published: Scores from the literature, in order from a baseline to the best.
    """

    name: str = ""
    path: str | None = None
    url: str | None = field(default=None, repr=False, metadata=traits(Trait.FREE))
    title: str | None = field(default=None, repr=False, metadata=traits(Trait.FREE))
    downloads: list[Download] = field(default_factory=list, repr=False, metadata=traits(Trait.FREE))
    published: list[Published] = field(default_factory=list, repr=False, metadata=traits(Trait.FREE))

    def locate(self, name: str, files: Sequence[str], downloads: list[Download] | None = None) -> list[Path]:
        """Return the folder or the archives that hold the data, after downloading them if need be.

        `files` are patterns that identify a copy of the data set. `downloads` defaults to all of `self.downloads`.
        """
        if not (self.path or files or self.downloads):
            raise WicexpError(f"task={self.name} needs your data in task.path.")
        if downloads is None:
            downloads = self.downloads
        mirrored = [self._from_mirror(download) for download in downloads]
        return find_data(name, self.title or name, self.path, files, mirrored, self.context.paths)

    @override
    def unused_keys(self) -> Iterator[str]:
        yield "C"
        is_sweep = self.context.control_seed is not None
        if not is_sweep:  # The seed affects only a sweep's baseline encoders.
            yield "seed"
        if self.path or not self.downloads:
            yield "task.url"

    def _from_mirror(self, download: Download) -> Download:
        if not self.url:
            return download
        url = self.url if len(self.downloads) == 1 else f"{self.url.rstrip('/')}/{download.name}"
        return replace(download, url=url, name=download.name)
