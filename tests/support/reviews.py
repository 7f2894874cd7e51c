"""Made-up film reviews."""

import random

from support.running import SENTENCES


def review(number, is_good):
    chance = random.Random(number)
    return f"{chance.choice(SENTENCES)}<br /><br />{'water' if is_good else 'bank'} " * 2 + f"\x85{number}"
