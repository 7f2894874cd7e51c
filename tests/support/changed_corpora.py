"""The made-up words whose use differs between two corpora, and those whose use does not."""

import random

from support.made_up import HELD_OUT, LEMMAS, sentence

MOVED, PLURAL, COMMONER, *SAME = LEMMAS
STEADY = HELD_OUT
NEW_WORD = "zomba"
TURNING_POINT = 1900


def dated_rows(seed=0):
    """A text every other year. MOVED gets its second sense, and NEW_WORD arrives, in the year TURNING_POINT."""
    chance = random.Random(seed)
    rows = []
    for year in range(1850, 1950, 2):
        is_late = year >= TURNING_POINT
        lines = [sentence(MOVED, int(is_late and chance.random() < 0.6), chance) for _ in range(3)]
        lines += [sentence(word, chance.randrange(2), chance) for word in SAME + STEADY + [NEW_WORD] * is_late]
        rows.append({"year": year, "speaker": f"<i>speaker</i> {year // 10}", "text": "\n".join(lines)})
    return rows
