"""Pairs with random labels, and the records of their scores."""

import json
import random
from pathlib import Path

from support.made_up import write

WORDS = [f"word{first}{second}" for first in "abcde" for second in "abcde"]


def random_pairs(seed, count=100):
    chance = random.Random(seed)
    rows = []
    for _ in range(count):
        word = chance.choice(WORDS)
        first, second = (f"{word} {chance.getrandbits(40)} ." for _ in range(2))
        rows.append(f"{word},{first},{second},{chance.random() < 0.5}")
    return rows


def write_pairs(path, rows):
    write(path, ["word,sentence1,sentence2,label", *rows])


def chosen(found):
    (record,) = [record for record in found.records if record.chosen]
    return record


def task_info(folder, task):
    return json.loads(Path(folder, "results.json").read_text())["tasks"][task]
