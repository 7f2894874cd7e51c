"""The files that `wicexp change` writes, and which existing files it may replace.

The page holds a stamp of the inputs, and a stamp of each other file as it was written. So a later run can tell its own
files from those that the user has made or edited.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.outputs import has_stamp, may_replace, numbered_names, stamp_for

_DEFAULT_FOLDER = Path("change")
_PAGE = "change.html"
_FURTHER_TABLES = ("shares", "uses", "senses", "frequencies")


@dataclass(frozen=True)
class ChangeFiles:
    """The paths of a study's outputs. Beside a page that the user has named, all of them start with its name."""

    page: Path
    is_named: bool = False

    @classmethod
    def choose(cls, output: Path | None, stamp: str) -> "ChangeFiles":
        """Follow the option -o. By default the folder is the first of change/, change-2/ and so on that is free."""
        if output:
            is_named = output.suffix.lower() in (".html", ".htm")
            return cls(output, is_named=True) if is_named else cls(output / _PAGE)
        options = (cls(folder / _PAGE) for folder in numbered_names(_DEFAULT_FOLDER) if not folder.is_file())
        return next(files for files in options if may_replace(files.page, stamp) and not files._foreign_files())

    @property
    def tables(self) -> dict[str, Path]:
        """The path of each table, by its name."""
        further_tables = {name: self._beside_page(f"{name}.csv") for name in _FURTHER_TABLES}
        return {"change": self.page.with_suffix(".csv"), **further_tables}

    @property
    def figure_folder(self) -> Path:
        """The folder for the PDF files."""
        return self._beside_page("figures")

    def earlier_figures(self) -> list[Path]:
        """List the PDF files that are in the folder now."""
        return sorted(self.figure_folder.glob("*.pdf"))

    def refuse_foreign_files(self, stamp: str) -> None:
        """Refuse to replace a file that is not wicexp's own result, unless it is a page that the user named."""
        if not self.is_named and not may_replace(self.page, stamp):
            raise WicexpError(
                f"{self.page} exists, and is not wicexp's page for these corpora, options and model. Give another -o."
            )
        foreign_files = self._foreign_files()
        if foreign_files:
            raise WicexpError(
                f"The result would replace {foreign_files[0]}, which is not as wicexp wrote it. Give another -o."
            )

    def _foreign_files(self) -> list[Path]:
        existing = [path for path in [*self.tables.values(), *self.earlier_figures()] if os.path.lexists(path)]
        return [
            path for path in existing if not (path.is_file() and has_stamp(self.page, stamp_for(path.read_bytes())))
        ]

    def _beside_page(self, name: str) -> Path:
        return self.page.with_name(f"{self.page.stem}-{name}" if self.is_named else name)
