"""The words that a model knows."""

from collections.abc import Iterable
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.files import write_text

SPECIALS = ("<PAD>", "<START>", "<END>", "<UNK>")
PAD, START, END, UNK = range(len(SPECIALS))


class Vocabulary:
    """The four special tokens, then the words from the most to the least frequent."""

    def __init__(self, words: Iterable[str]) -> None:
        self.tokens = [*SPECIALS, *words]
        self.ids = {token: index for index, token in enumerate(self.tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self.ids.get(word, UNK) for word in words]

    def save(self, path: Path) -> None:
        write_text(path, "\n".join(self.tokens) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Vocabulary":
        try:
            tokens = path.read_text(encoding="utf-8-sig").split()
        except OSError as error:
            raise WicexpError(f"Cannot read {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise WicexpError(f"{path} is damaged: it is not UTF-8 text.") from error
        if tuple(tokens[: len(SPECIALS)]) != SPECIALS:
            raise WicexpError(f"{path} is damaged: it does not begin with {' '.join(SPECIALS)}.")
        return cls(tokens[len(SPECIALS) :])
