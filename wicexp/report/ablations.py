"""Published ablations, from ablations.yaml, which tables show beside the comparable rows."""

from dataclasses import dataclass
from functools import cache
from importlib import resources

import msgspec

from wicexp.report.section import Section
from wicexp.report.systems import System


@dataclass(frozen=True)
class _PublishedRow:
    state: str
    similarity: str
    scores: dict[str, float]


@dataclass(frozen=True)
class PublishedAblation:
    """A paper's scores for each state and similarity of one model on one task."""

    source: str
    details: str
    settings: dict[str, object]
    """The settings that a model must have been trained with to be compared, by their dotted keys."""
    rows: list[_PublishedRow]


def published_ablation(section: Section) -> PublishedAblation | None:
    """Return the ablation that was published for a section's task, unless the items are the user's own."""
    return None if section.info.path else _ablations().get(section.task)


def published_score(section: Section, system: System, split: str) -> float | None:
    """Return the score that was published for a system's state and similarity, if its model is comparable."""
    ablation = published_ablation(section)
    if ablation is None or system.recipe.baseline or split not in section.sizes:
        return None
    settings = system.first.run.provenance.settings
    if any(settings.get(key) != value for key, value in ablation.settings.items()):
        return None
    for row in ablation.rows:
        if row.state == system.recipe.state and row.similarity == system.recipe.similarity:
            return row.scores.get(split)
    return None


@cache
def _ablations() -> dict[str, PublishedAblation]:
    content = resources.files(__package__).joinpath("ablations.yaml").read_bytes()
    return msgspec.yaml.decode(content, type=dict[str, PublishedAblation])
