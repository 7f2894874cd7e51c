"""Finding a corpus's files, and the prose in them."""

import gzip
import json
import shutil
from pathlib import Path

from support.corpora import prose
from support.running import INPUTS, story

from wicexp.data.corpus import workers
from wicexp.data.corpus.blocks import TokenBlock
from wicexp.data.corpus.sources import source_at
from wicexp.data.text.tokenizer import Tokenizer


def test_a_german_dump_loses_its_pictures_and_categories():
    text, _ = prose(INPUTS / "corpus/german_dump.xml")
    assert text.count(".") == 2
    for leftover in ("mini", "|", "Kategorie", "px"):
        assert leftover not in text


def test_sentences_in_which_an_extractor_left_holes_are_skipped():
    text, notes = prose(INPUTS / "corpus/extracted_with_holes.txt")
    assert text
    assert "At ," not in text
    assert "of ." not in text
    assert "sentences with a formula or an unknown template skipped: 2" in notes


def test_a_text_that_starts_with_comments_is_read_as_it_is():
    path = INPUTS / "corpus/comments.md"
    assert prose(path) == (path.read_text().strip(), [])


def test_the_index_of_a_dump_is_skipped_by_name():
    Path("index.txt").write_text("".join(f"615:{number}:Title {number}\n" for number in range(10, 20)))
    assert prose("index.txt") == ("", ["files skipped as the index of a dump: 1 (index.txt)"])


def test_a_tightly_packed_file_overflows_into_several_blocks(monkeypatch):
    monkeypatch.setattr(workers, "MOST_BLOCK_CHARACTERS", 10_000)
    rows = (json.dumps({"text": f"The mill {number} stands by the river. " * 20}) for number in range(200))
    Path("big.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    block_files = workers.make_blocks([source_at("text", "big.gz")], Path(), Tokenizer(), workers=1)["text"]
    sizes = [len(TokenBlock.load(path).tokens) for path in block_files]
    assert sum(sizes) == 32_000
    assert max(sizes) < 3000


def test_a_large_file_is_streamed_into_blocks_with_the_same_tokens(monkeypatch):
    rows = (json.dumps({"text": story(seed)}) for seed in range(10))
    Path("big.jsonl").write_text("\n".join(rows))

    def tokenize_into(folder):
        Path(folder).mkdir()
        block_files = workers.make_blocks([source_at("text", "big.jsonl")], Path(folder), Tokenizer(), workers=1)
        blocks = [TokenBlock.load(path) for path in block_files["text"]]
        return len(blocks), [block.words[token] for block in blocks for token in block.tokens]

    _, expected = tokenize_into("whole")
    monkeypatch.setattr(workers, "JOB_BYTES", 1000)
    monkeypatch.setattr(workers, "STREAMED_JOB_CHARACTERS", 3000)
    block_count, words = tokenize_into("streamed")
    assert block_count > 3
    assert words == expected


def test_a_circle_of_links_is_read_once(corpus_folder):
    shutil.copytree(corpus_folder, "corpus")
    Path("corpus/a").symlink_to(".")
    Path("corpus/b").symlink_to(".")
    assert len(source_at("text", "corpus").files) == 40
