"""A report's files: the page, and beside it a folder of tables and plots. wicexp replaces only what it wrote."""

import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.drafts import write_together
from wicexp.io.outputs import check_outputs, may_replace

_TITLE = "<title>wicexp report</title>"
_LIST = ".wicexp"
"""A file in the report's folder. After a header, each line has the checksum and name of a file that wicexp wrote."""
_LIST_HEADER = "wicexp may replace the files in this folder."
_ADVICE = "Move it away, or use wicexp report -o with another name."


def check_report_files(page: Path, inputs: Iterable[Path] = (), *, is_named: bool = False) -> None:
    """Refuse a report that would replace a user's file. If the user named the page (`is_named`), it may exist."""
    folder = page.with_suffix("")
    inputs = list(inputs)
    check_outputs([page], inputs, folders=[folder])
    if not is_named and not may_replace(page, _TITLE):
        raise WicexpError(f"The report would replace {page}, which wicexp did not write. {_ADVICE}")
    has_visible_files = folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir())
    if has_visible_files and not (folder / _LIST).exists():
        raise WicexpError(
            f"The report's tables would go into {folder}, which has other files. "
            "Use wicexp report -o with another name."
        )
    own_files = _listed_checksums(folder)
    for path in inputs:
        if path.name in own_files and path.resolve().parent == folder.resolve():
            raise WicexpError(f"{path} is an input, and the report would replace it. {_ADVICE}")
    for name, checksum in own_files.items():
        if (folder / name).is_file() and _checksum((folder / name).read_bytes()) != checksum:
            raise WicexpError(f"{folder / name} has been edited, and the report would replace it. {_ADVICE}")


def replace_report(page: Path, page_content: bytes, files: Mapping[str, bytes]) -> None:
    """Write the page and the folder's `files`, all or none. An earlier report's other tables and plots are removed."""
    folder = page.with_suffix("")
    earlier = _listed_checksums(folder)
    # Earlier releases wrote only the list's header. Any file in such a folder may be replaced.
    if earlier:
        new_names = sorted(files.keys() - earlier.keys())
        unlisted = [folder / name for name in new_names if (folder / name).exists()]
        if unlisted:
            raise WicexpError(f"The report would replace {unlisted[0]}, which wicexp did not write. {_ADVICE}")
    lines = [_LIST_HEADER, *(f"{_checksum(content)} {name}" for name, content in files.items())]
    contents = {folder / name: content for name, content in files.items()}
    contents[folder / _LIST] = "".join(f"{line}\n" for line in lines).encode()
    contents[page] = page_content
    write_together(contents)
    for name in earlier.keys() - files.keys():
        with suppress(OSError):
            (folder / name).unlink()


def _listed_checksums(folder: Path) -> dict[str, str]:
    """Return the checksum of each file that wicexp wrote into the folder, by the file's name."""
    if not (folder / _LIST).is_file():
        return {}
    checksums = {}
    for line in (folder / _LIST).read_text("utf-8", "replace").splitlines()[1:]:
        checksum, _, name = line.partition(" ")
        checksums[Path(name).name] = checksum  # The last name alone, so that no entry leads out of the folder.
    return checksums


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"
