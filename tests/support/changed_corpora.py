"""The made-up words whose use differs between two corpora, and those whose use does not."""

from support.made_up import LEMMAS

MOVED, PLURAL, COMMONER, *SAME = LEMMAS
