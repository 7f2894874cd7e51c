"""Uses of one word in two senses, and the encoder that knows them."""

import random

from support.made_up import LEMMAS, sentence

WORD = LEMMAS[0]
ORACLE = "py:support.made_up.Oracle"
BANKS = "The old bank raised its rates.", "The old bank of the river was muddy."


def uses(seed, count=24):
    chance = random.Random(seed)
    return [sentence(WORD, number % 2, chance) for number in range(count)]
