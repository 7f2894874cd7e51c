"""A made-up language in which each word has two unrelated senses, with the suite's data sets in their formats."""

import random
import zlib
from itertools import product
from pathlib import Path

import numpy as np

import wicexp
from wicexp.models.sense.held_out import is_held_out

_NAMES = ["".join(letters) for letters in product("bdgkmp", "aiou", "lmnr", "ao")]
LEMMAS = [name for name in _NAMES if not is_held_out(name)][:6]
HELD_OUT = [name for name in _NAMES if is_held_out(name)][:8]
TOPICS = [["river", "water", "boat", "fish", "mud"], ["money", "loan", "cash", "debt", "fee"]]
_CLASSES = [17, 21]


def key(lemma, sense):
    return f"{lemma}%1:{_CLASSES[sense]}:00::"


def words(lemma, sense, chance):
    """The lemma is word 2."""
    first, second, *rest = chance.choices(TOPICS[sense], k=5)
    return [first, second, lemma, *rest, "."]


def sentence(lemma, sense, chance):
    return " ".join(words(lemma, sense, chance))


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines))


class Oracle(wicexp.Encoder):
    """An encoder that sees each word's topic."""

    def encode(self, words):
        topic = [sum(word in some for word in words) for some in TOPICS]
        return [
            [*topic, 1 + (word in TOPICS[0]) - (word in TOPICS[1]) / 2, 0.01 * len("".join(words))] for word in words
        ]


class Noise(wicexp.Encoder):
    """Several states, none of which says anything."""

    def encode(self, words):
        chance = np.random.default_rng(zlib.crc32(" ".join(words).encode()))
        return {f"state{number}": chance.normal(size=(len(words), 8)) for number in range(2)}


def write_data(folder):
    chance = random.Random(0)
    for part in (_wordnet, _semcor, _wsd, _wic, _rated, _lexsub, _dwug):
        part(folder, chance)


def _wordnet(folder, chance):
    data = ""
    index = []
    for lemma, sense in product(LEMMAS + HELD_OUT, range(2)):
        index.append(f"{key(lemma, sense)} {len(data):08} {sense + 1} 0")
        gloss = f'{" or ".join(TOPICS[sense][:2])}; "an example to stay away from"'
        data += f"{len(data):08} {_CLASSES[sense]} n 01 {lemma} 0 000 | {gloss}\n"
    write(folder / "wordnet" / "index.sense", index)
    for part in ("noun", "verb", "adj", "adv"):
        (folder / "wordnet" / f"data.{part}").write_text(data * (part == "noun"))


def _semcor(folder, chance):
    lines = []
    for lemma, sense, _ in product(LEMMAS + HELD_OUT, range(2), range(8)):
        tag = f" lemma={lemma} wnsn={sense + 1} lexsn={key(lemma, sense).partition('%')[2]}"
        tokens = [f"<wf cmd=done{tag * (word == lemma)}>{word}</wf>" for word in words(lemma, sense, chance)]
        lines += ["<s snum=1>", *tokens, "</s>"]
    write(folder / "semcor" / "brown1" / "tagfiles" / "br-a01", lines)


def _wsd(folder, chance):
    lines = []
    keys = []
    for number, (name, lemma, sense) in enumerate(product(["semeval2007", "senseval2"], LEMMAS, [0, 0, 1])):
        mark = f'<instance id="{name}.d0.s{number}.t0" lemma="{lemma}" pos="NOUN">{lemma}</instance>'
        tokens = "".join(mark if word == lemma else f"<wf>{word}</wf>" for word in words(lemma, sense, chance))
        lines.append(f"<sentence>{tokens}</sentence>")
        keys.append(f"{name}.d0.s{number}.t0 {key(lemma, sense)}")
    write(folder / "wsd" / "ALL.data.xml", ["<corpus>", *lines, "</corpus>"])
    write(folder / "wsd" / "ALL.gold.key.txt", keys)


def _pairs(chance):
    for lemma, first, second in product(LEMMAS, range(2), range(2)):
        yield lemma, sentence(lemma, first, chance), sentence(lemma, second, chance), first == second


def _wic(folder, chance):
    for split in ("train", "dev", "test"):
        pairs = list(_pairs(chance))
        write(folder / "wic" / f"{split}.data.txt", [f"{w}\tN\t2-2\t{a}\t{b}" for w, a, b, _ in pairs])
        write(folder / "wic" / f"{split}.gold.txt", ["FT"[same] for *_, same in pairs])


def _rated(folder, chance):
    usim = [f"{text}\t2\t{1 + 4 * same}\t{w}.n" for w, a, b, same in _pairs(chance) for text in (a, b)]
    write(folder / "usim" / "usim_en.txt", usim)
    raw_c = [f"{w},{w},{a},{b},{4 * same}" for w, a, b, same in _pairs(chance)]
    write(folder / "raw_c" / "raw-c.csv", ["word,string,sentence1,sentence2,mean_relatedness", *raw_c])
    marked = [(w, *(text.replace(w, f"<b> {w} </b>") for text in (a, b)), same) for w, a, b, same in _pairs(chance)]
    scws = [f"{at}\t{w}\tn\t{w}\tn\t{a}\t{b}\t{9 * same}\t1" for at, (w, a, b, same) in enumerate(marked)]
    write(folder / "scws" / "ratings.txt", scws)


def _lexsub(folder, chance):
    texts = []
    for split in ("trial", "test"):
        gold = []
        for lemma, sense in product(LEMMAS, range(2)):
            gold.append(f"{lemma}.n {len(texts)} :: {TOPICS[sense][0]} 3;{TOPICS[sense][1]} 1;two words 1;")
            texts.append(f"{lemma}.n\t{len(texts)}\t2\t{sentence(lemma, sense, chance)}")
        write(folder / "lexsub" / f"lst_{split}.gold", gold)
    write(folder / "lexsub" / "lst_all.preprocessed", texts)


def _dwug(folder, chance):
    """The later a lemma is in the list, the more of its new uses have the second sense."""
    for moved, lemma in enumerate(LEMMAS):
        senses = [0] * (12 - moved) + [1] * moved
        rows = []
        for at, sense in enumerate(senses):
            start = (text := sentence(lemma, sense, chance)).index(lemma)
            rows.append(f"u{at}\t{1 + at // 6}\t{text}\t{start}:{start + len(lemma)}")
        write(folder / "dwug/data" / lemma / "uses.csv", ["identifier\tgrouping\tcontext\tindexes_target_token", *rows])
        judged = [f"u0\tu{at}\t{4 - 3 * sense}" for at, sense in enumerate(senses) if at] + ["u1\tu2\t0"]
        write(folder / "dwug/data" / lemma / "judgments.csv", ["identifier1\tidentifier2\tjudgment", *judged])
    gold = [f"{lemma}\t1_2\t{moved / 6}" for moved, lemma in enumerate(LEMMAS)]
    write(folder / "dwug/stats/opt/stats_groupings.csv", ["lemma\tgrouping\tchange_graded", *gold])
