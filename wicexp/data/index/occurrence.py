"""One use of a word in a corpus, with its source."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wicexp.data.index.word_forms import spelling_to_encode
from wicexp.data.text.find_target import crop_to_window, use_at
from wicexp.data.text.uses import Span, Use

Cell = str | int | float | bool | None
_OWN_COLUMNS = (
    "cluster",
    "corpus",
    "word",
    "start",
    "end",
    "sentence",
    "file",
    "document",
    "score",
    "probability",
    "target",
)
_CONTEXT_TOKENS = 20
"""The encoder reads this many tokens on each side of the target."""
_LONGEST_VALUE_IN_A_CITATION = 60
_MOST_FIELDS_IN_A_CITATION = 5


@dataclass(frozen=True)
class Occurrence:
    """A sentence of a corpus with a use of a word, and where that sentence comes from.

    Attributes:
        sentence: The sentence as the corpus has it, with single spaces.
        span: The word's (start, end) characters in the sentence.
        corpus: The corpus as it was named.
        file: The path of the file. It is empty for a DataFrame or a list of strings.
        document: The document's name within the file, such as "row 7", or else the file's name.
        metadata: All that the corpus says about the document, such as its year.
        period: The name of the document's period or category.
        part_of_speech: The corpus's own part of speech for the word, if it has one.
    """

    sentence: str
    span: Span
    corpus: str = ""
    file: str = ""
    document: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict, hash=False)
    period: str = ""
    part_of_speech: str = ""

    @property
    def word(self) -> str:
        """The word as it is written here."""
        start, end = self.span
        return self.sentence[start:end]

    @property
    def is_capitalised(self) -> bool:
        """Whether the word has a capital, though it is not the first of its sentence."""
        start, _ = self.span
        return self.word[0].isupper() and any(character.isalpha() for character in self.sentence[:start])

    @property
    def citation(self) -> str:
        """The file, the document, and the first short fields of the metadata, on one line."""
        document = "" if self.file.endswith(self.document) else self.document
        values = [value for value in self.metadata.values() if len(value) <= _LONGEST_VALUE_IN_A_CITATION]
        parts = dict.fromkeys([self.file, document, *values[:_MOST_FIELDS_IN_A_CITATION]])
        return ", ".join(filter(None, parts))

    def encoder_input(self, word: str, language: str, *, is_sense_tuned: bool) -> Use:
        """Tokenize the text around this use of `word`, with the use's spelling levelled.

        A sense head has learned when a plural matters, as in "our energies". Any other encoder gets the singular.
        """
        start, end = self.span
        spelling = spelling_to_encode(self.word, word, language, keeps_number=is_sense_tuned)
        sentence = self.sentence[:start] + spelling + self.sentence[end:]
        return crop_to_window(use_at(sentence, (start, start + len(spelling))), _CONTEXT_TOKENS)

    def row(self) -> dict[str, Cell]:
        """Return the use as a row of a table. A field with the name of one of our columns gets the prefix `meta_`."""
        start, end = self.span
        row: dict[str, Cell] = {
            "corpus": self.corpus,
            "word": self.word,
            "start": start,
            "end": end,
            "sentence": self.sentence,
            "file": self.file,
            "document": self.document,
        }
        for name, value in self.metadata.items():
            is_repeated = name in _OWN_COLUMNS and row.get(name) == value
            if not is_repeated:
                row[f"meta_{name}" if name in _OWN_COLUMNS else name] = value
        return row

    def shortened(self, reach: int) -> tuple[str, str, str]:
        """Return the text before the word, the word, and the text after it, with about `reach` characters per side."""
        start, end = self.span
        before = self.sentence[:start]
        after = self.sentence[end:]
        if len(before) > reach:
            whole_words = before[start - reach :].split(" ", maxsplit=1)[-1]
            before = f"... {whole_words}"
        if len(after) > reach:
            whole_words = after[:reach].rsplit(" ", maxsplit=1)[0]
            after = f"{whole_words} ..."
        return before, self.word, after
