"""A count of everything that reading a corpus left out or changed."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

_NAMES_KEPT = 5


@dataclass
class Notes:
    counts: Counter[str] = field(default_factory=Counter)
    files: dict[str, list[str]] = field(default_factory=dict)

    def add(self, what: str, count: int = 1) -> None:
        if count:
            self.counts[what] += count

    def add_file(self, what: str, path: Path) -> None:
        self.update(Notes(Counter({what: 1}), {what: [str(path)]}))

    def update(self, other: "Notes") -> None:
        self.counts.update(other.counts)
        for what, names in other.files.items():
            self.files[what] = (self.files.get(what, []) + names)[:_NAMES_KEPT]

    def lines(self) -> list[str]:
        lines = []
        for what, count in sorted(self.counts.items()):
            names = self.files.get(what, [])
            listed = ", ".join([*names, "..."] if count > len(names) else names)
            lines.append(f"{what}: {count:,}" + (f" ({listed})" if names else ""))
        return lines
