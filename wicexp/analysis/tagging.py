"""Give each content word of a text its likeliest WordNet sense."""

import re
from typing import NamedTuple

from wicexp.analysis.disambiguation import Disambiguator, Sense
from wicexp.analysis.notebook import html_table
from wicexp.data.content_uses import content_uses
from wicexp.models.language_check import LanguageCheck

_LINE = re.compile(r"[^\r\n]+")


class Tag(NamedTuple):
    """A content word of a text, or a compound such as "ice cream", with its sense.

    Attributes:
        word: The word as the text has it, which equals `text[start:end]`.
        start: The index of its first character in the text.
        end: The index of the first character after it.
        sense: Its likeliest sense, or None if WordNet lacks the word, or has no sense that fits.
    """

    word: str
    start: int
    end: int
    sense: Sense | None


class Tags(list[Tag]):
    """The tags of a text, in its order. A notebook shows them as a table."""

    def rows(self) -> list[dict[str, object]]:
        """List the tags as dictionaries, for `pandas.DataFrame`.

        Returns:
            For each tag, its `word`, `start` and `end`, and the fields of its `Sense`, which are None if it has none.
        """
        rows = []
        for tag in self:
            sense_fields = tag.sense._asdict() if tag.sense else dict.fromkeys(Sense._fields)
            rows.append({"word": tag.word, "start": tag.start, "end": tag.end, **sense_fields})
        return rows

    def _repr_html_(self) -> str:
        rows = []
        for tag in self:
            if tag.sense:
                rows.append([tag.word, tag.sense.name, f"{tag.sense.probability:.2f}", tag.sense.definition])
            else:
                rows.append([tag.word, "", "", "no sense in WordNet fits"])
        return html_table(["word", "sense", "probability", "definition"], rows)


def tag_text(disambiguator: Disambiguator, text: str, language_check: LanguageCheck) -> Tags:
    """Tag each line of the text by itself, and skip the lines in another language. Offsets count in the whole text."""
    spans = []
    uses = []
    for line in _LINE.finditer(text):
        if language_check.foreign_language(line[0]):
            continue
        for (start, end), use in content_uses(line[0], disambiguator.wordnet):
            spans.append((line.start() + start, line.start() + end))
            uses.append(use)
    tags = Tags()
    for (start, end), senses in zip(spans, disambiguator.senses(uses), strict=True):
        tags.append(Tag(text[start:end], start, end, senses.best))
    return tags
