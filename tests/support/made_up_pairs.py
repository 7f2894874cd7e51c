"""Pairs in the made-up language."""

import random

from support.made_up import LEMMAS, sentence


def pairs(seed, count):
    chance = random.Random(seed)
    for number in range(count):
        word = LEMMAS[number % len(LEMMAS)]
        is_same = number % 4 < 2
        yield word, sentence(word, 0, chance), sentence(word, int(not is_same), chance), int(is_same)
