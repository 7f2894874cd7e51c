"""A count of everything that reading a corpus left out or changed."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

NOT_TEXT = "files skipped as not text"
UNDECODED = "characters that could not be decoded"
_MOST_FILES_NAMED = 5


@dataclass
class Notes:
    """Counts events by their description, such as "redirects skipped". The descriptions are shown to the user."""

    counts: Counter[str] = field(default_factory=Counter)
    files: dict[str, list[str]] = field(default_factory=dict)
    """The first few files that each event happened to."""

    def add(self, event: str, count: int = 1) -> None:
        """Count an event. A count of zero is not recorded."""
        if count:
            self.counts[event] += count

    def add_file(self, event: str, path: Path) -> None:
        """Count an event that happened to a whole file."""
        self.add(event)
        self._name_files(event, [str(path)])

    def update(self, other: "Notes") -> None:
        """Merge the counts and file names of `other` into this object."""
        self.counts.update(other.counts)
        for event, names in other.files.items():
            self._name_files(event, names)

    def lines(self) -> list[str]:
        """Return a line for each event, with its count and its first files."""
        lines = []
        for event, count in sorted(self.counts.items()):
            line = f"{event}: {count:,}"
            names = self.files.get(event)
            if names:
                ellipsis = ", ..." if count > len(names) else ""
                line += f" ({', '.join(names)}{ellipsis})"
            lines.append(line)
        return lines

    def _name_files(self, event: str, names: list[str]) -> None:
        all_names = self.files.get(event, []) + names
        self.files[event] = all_names[:_MOST_FILES_NAMED]
