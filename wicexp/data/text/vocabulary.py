"""The words that a model knows."""

import os
from collections.abc import Iterable
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.files import write_text

SPECIALS = ("<PAD>", "<START>", "<END>", "<UNK>")
PAD, START, END, UNK = range(len(SPECIALS))


class Vocabulary:
    """A numbering of tokens: four special tokens, and then the words from the most to the least frequent.

    Args:
        words: The words in order, without the special tokens.

    Attributes:
        tokens: The token for each id, including the special tokens. It has `len(vocabulary)` items.
        ids: Each token's id.
        pad_id: The id of `<PAD>`, which fills a batch's short rows. It is 0.
        start_id: The id of `<START>`, which a language model reads before the first word.
        end_id: The id of `<END>`, which follows the last word.
        unknown_id: The id of `<UNK>`, which replaces every word outside the vocabulary.
    """

    pad_id = PAD
    start_id = START
    end_id = END
    unknown_id = UNK

    def __init__(self, words: Iterable[str]) -> None:
        self.tokens = [*SPECIALS, *words]
        self.ids = {token: index for index, token in enumerate(self.tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} tokens>"

    def encode(self, words: Iterable[str]) -> list[int]:
        """Look up the ids of words. No special token is added.

        Args:
            words: Tokens as the model's tokenizer gives them.

        Returns:
            An id for each word, with `unknown_id` for words outside the vocabulary.
        """
        return [self.ids.get(word, UNK) for word in words]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tokens as UTF-8 text, one on each line.

        Args:
            path: The file to write.
        """
        write_text(Path(path), "\n".join(self.tokens) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Vocabulary":
        """Read a vocabulary.

        Args:
            path: A file that `save` wrote.

        Returns:
            The vocabulary, with the same ids as when it was saved.
        """
        try:
            tokens = Path(path).read_text(encoding="utf-8-sig").split()
        except OSError as error:
            raise WicexpError(f"Cannot read {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise WicexpError(f"{path} is damaged: it is not UTF-8 text.") from error
        if tuple(tokens[: len(SPECIALS)]) != SPECIALS:
            raise WicexpError(f"{path} is damaged: it does not begin with {' '.join(SPECIALS)}.")
        return cls(tokens[len(SPECIALS) :])
