"""Fuzz the parsers that are our own: python tests/support/fuzz.py PARSER SECONDS. It prints each failing input.

An input fails if it raises anything but a WicexpError, or takes too long or too much memory for its size.
"""

import logging
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from wicexp.data.corpus.documents import Document
from wicexp.data.corpus.notes import Notes
from wicexp.data.pair_files import read_pairs
from wicexp.data.text.find_target import find_use
from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows

INPUTS = Path(__file__).parents[1] / "inputs"
TEXT = [
    "bank",
    "The bank fell.",
    " ",
    "  ",
    "\n",
    "\r\n",
    ".",
    ",",
    '"',
    "'",
    "(",
    ")",
    "é",
    "😀",
    "银行",
    "\0",
    "-",
    "1",
]
WIKITEXT = "{{ }} [[ ]] [ ] | = == '' {| |} <ref> </ref> <ref <!-- --> <math> </b> <b> < > &amp; &#x110000; & * : ;"
WIKITEXT += " File: {{convert|1|km}} {{lang|x| {{{ }}} [http://a.b http://a.b __TOC__ formula_1 <nowiki> <br a.jpg <b=c"
MARKS = "<t> </t> <b> </b> <word> </word> [TGT] [/TGT] ** [[ ]] <i> </i> < > <a=b give up"
CELLS = [*"\t;|{}[]:\\", '""', "word", "sentence1", "start1", "ranges1", "1-2", "1e999", "null", "\ufeff", "<t>"]
VECTORS = [
    b"3 2\n",
    b"a 1 2\n",
    b" 1 2\n",
    b"nan",
    b"1e99",
    b" ",
    b"\n",
    b"\r",
    b"\xff",
    b"<unk>",
    b"PK\3\4",
    b"9" * 11,
]
VECTORS += [b"\0\0\x80?", b"1 2\n", b"0 0\n", b"\xff\xfe", b"\x1f\x8b"]


def soup(chance, parts, most):
    """Mostly short. Some repeat a few parts many times, which shows a cost that grows faster than the size."""
    some = chance.choices(parts, k=chance.randint(1, 25))
    if chance.random() < 0.1:
        at = chance.randrange(len(some))
        unit = chance.choices(parts, k=chance.randint(1, 3))
        some[at:at] = unit * (most // len(unit))
    return parts[0][:0].join(some)


def mutated(chance, folder, parts, most):
    content = chance.choice(sorted(path for name in folder for path in (INPUTS / name).iterdir())).read_bytes()
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(content))
        piece = soup(chance, parts, most)
        content = content[:at] + piece[: chance.choice([1, 4, None])] + content[at + chance.choice([0, 1, 30]) :]
    return content


def wikitext(chance, path, most):
    path.write_text(text := soup(chance, TEXT + WIKITEXT.split(), most), "utf-8", newline="")
    Document(text, chance.choice(["markup", "article"]), ("datei",)).prose(Notes())


def tables(chance, path, most):
    path.write_bytes(mutated(chance, ["pairs", "twins"], [part.encode() for part in TEXT + CELLS], most))
    for row in read_pairs(path, BadRows(path)):
        assert not row.pair or all(use.words[use.focus] for use in row.pair.uses)


def marks(chance, path, most):
    path.write_text(text := soup(chance, TEXT + MARKS.split(), most), "utf-8", newline="")
    span = chance.choice([None, None, (start := chance.randint(0, 20), start + chance.randint(0, 9))])
    words, focus = find_use(text, chance.choice([None, "bank", "give up", "银行"]), span)
    assert len(words.spans) == len(words)
    assert words.text[slice(*words.spans[focus])].strip()


def vectors(chance, path, most):
    from wicexp.models.static.vector_files import read_vectors

    path.write_bytes(
        mutated(chance, ["vectors"], VECTORS, most) if chance.random() < 0.7 else soup(chance, VECTORS, most)
    )
    encoder = read_vectors(path)
    assert len(encoder.vectors) == len(encoder.vocabulary)
    assert abs(encoder.vectors).max() < float("inf")


PARSERS = {parser.__name__: parser for parser in (wikitext, tables, marks, vectors)}


def attempt(name, seed, path, most=30):
    with suppress(WicexpError):
        PARSERS[name](random.Random(seed), path, most)


def main(name, seconds):
    def overdue(*_):
        raise TimeoutError

    logging.disable()
    path = Path(tempfile.mkdtemp(), "input")
    end = time.process_time() + float(seconds)
    seed = 0
    attempt(name, 0, path)
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    signal.signal(signal.SIGPROF, overdue)
    while time.process_time() < end:
        seed += 1
        signal.setitimer(signal.ITIMER_PROF, 3)
        try:
            attempt(name, seed, path, 20_000)
        except Exception as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            frame = [f for f in traceback.extract_tb(error.__traceback__) if "wicexp" in f.filename or f.name == name][
                -1
            ]
            print(
                f"{type(error).__name__} {Path(frame.filename).name}:{frame.lineno}",
                seed,
                path.read_bytes()[:200],
                flush=True,
            )
    print(f"{name}: {seed:,} inputs")


if __name__ == "__main__":
    main(*sys.argv[1:])
