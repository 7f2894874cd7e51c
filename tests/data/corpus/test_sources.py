"""Finding a corpus's files, and the prose in them."""

import gzip
import json
import shutil
from pathlib import Path

from support.corpora import prose
from support.running import INPUTS, prepared

from wicexp.data.corpus import workers


def test_corpora_give_only_their_prose():
    german = prose(INPUTS / "corpus/german_dump.xml")[0]
    assert german.count(".") == 2 and not any(word in german for word in ("mini", "|", "Kategorie", "px"))
    text, notes = prose(INPUTS / "corpus/extracted_with_holes.txt")
    assert text and "At ," not in text and "of ." not in text and any(line.endswith("skipped: 2") for line in notes)
    assert prose(INPUTS / "corpus/comments.md")[0]
    Path("index.txt").write_text("".join(f"615:{n}:Title {n}\n" for n in range(10, 20)))
    assert prose("index.txt") == ("", ["files skipped as the index of a dump: 1 (index.txt)"])


def test_a_tightly_packed_corpus_is_cut_into_parts(monkeypatch):
    monkeypatch.setattr(workers, "MOST_BLOCK_CHARACTERS", 10_000)
    sizes, make = [], workers.PartMaker.make
    monkeypatch.setattr(
        workers.PartMaker, "make", lambda *given: sizes.append(len((part := make(*given)).tokens)) or part
    )
    rows = (json.dumps({"text": f"The mill {number} stands by the river. " * 20}) for number in range(200))
    Path("big.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    source = prepared("data.path=big.gz").info["sources"]["text"]
    assert sum(sizes) == source["train_tokens"] + source["valid_tokens"] == 32_000 and max(sizes) < 3000


def test_a_circle_of_links_is_read_once(corpus_folder):
    shutil.copytree(corpus_folder, "c")
    Path("c/a").symlink_to("."), Path("c/b").symlink_to(".")
    assert prepared("data.path=c").info["sources"]["text"]["documents"] == 40
