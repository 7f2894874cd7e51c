"""Alter tagged sentences at random during training, so that the network must read the context."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from wicexp.data.text.uses import Use


@dataclass(frozen=True)
class Augmentation:
    """Two changes to a sentence, neither of which changes its tags.

    Attributes:
        swap_rate: The probability that a tagged noun is replaced by a random noun. The network then meets words in
            senses that they have never had, as it does with a new sense or a name such as "Apple".
        lowercase_rate: The probability that a sentence is put in lower case, as many corpora are.
        nouns: The words to draw replacements from.
    """

    swap_rate: float = 0.0
    lowercase_rate: float = 0.0
    nouns: Sequence[str] = ()

    def apply(self, uses: list[Use], are_nouns: Sequence[bool], generator: Random) -> list[Use]:
        """Return the uses of one sentence after the changes."""
        original_words = uses[0].words
        words = list(original_words)
        for use, is_noun in zip(uses, are_nouns, strict=True):
            if is_noun and self.nouns and generator.random() < self.swap_rate:
                replacement = generator.choice(self.nouns)
                has_capital = words[use.focus][:1].isupper()
                words[use.focus] = replacement.capitalize() if has_capital else replacement
        if generator.random() < self.lowercase_rate:
            words = [word.lower() for word in words]
        changed_words = tuple(words)
        if changed_words == original_words:
            return uses
        return [Use(changed_words, use.focus) for use in uses]
