"""Finding a word's uses in a corpus."""

import json
import random
from pathlib import Path

from support.indexes import found_uses
from support.made_up import LEMMAS, Oracle, sentence, write
from support.running import INPUTS, refusal, succeed, table
from support.word_uses import ORACLE, WORD, uses

import wicexp
from wicexp.data.text import find_target as focus


def test_a_corpus_with_half_an_emoji_or_a_missing_home_folder_gives_no_traceback():
    chance = random.Random(0)
    write("tweets.jsonl", [json.dumps({"text": f"{sentence(WORD, n % 2, chance)[:-1]} \ud83d"}) for n in range(12)])
    assert "\ufffd" in succeed("senses", ORACLE, WORD, "tweets.jsonl", "--csv", "uses.csv").out
    assert len(table("uses.csv")) == 12
    assert "~old: no such file" in refusal("senses", ORACLE, WORD, "~old")


def test_the_names_and_the_order_of_a_corpuss_files_change_no_result():
    chance = random.Random(0)
    texts = [[sentence(word, chance.randrange(2), chance) for word in LEMMAS * 4] for _ in range(24)]
    for name, order in (("a", texts), ("b", [*reversed(texts[:12]), *reversed(texts[12:])])):
        for number, lines in enumerate(order):
            write(f"{name}/{'old' if number < 12 else 'new'}/{number:02}.txt", lines)
        succeed(
            "change", ORACLE, f"{name}/old", f"{name}/new", "--uses", "20", "--words", *LEMMAS[:2], "-o", f"{name}.html"
        )
    assert table("a.csv") == table("b.csv")
    assert len(table("a.csv")) == 2


def test_the_text_that_is_tokenised_for_a_words_uses_grows_in_step_with_the_line(monkeypatch):
    lengths = []
    original = focus.use_at
    monkeypatch.setattr(focus, "use_at", lambda text, span: lengths.append(len(text)) or original(text, span))
    line = "He sat on the bank, and watched the water. " * 300
    spans = focus.occurrences(line, "bank")
    found = focus.uses_at(line, spans)
    assert len(found) == 300
    assert max(lengths) < 1000
    assert [found[index] for index in (0, 150, 299)] == [original(line, spans[index]) for index in (0, 150, 299)]


def test_uses_are_found_without_spaces_and_in_a_tables_text_cells(trained):
    assert "8 of 8 uses" in succeed("senses", trained, "银行", INPUTS / "corpus/chinese.txt").out
    Path("pairs.csv").write_text("id,word,sentence1,sentence2\n8,head,His horse won by a head.,He is the head of it.\n")
    sentences = sorted(use.sentence for use in found_uses("head", "pairs.csv"))
    assert sentences == ["He is the head of it.", "His horse won by a head."]


def test_offsets_fit_the_sentence_as_the_table_has_it():
    write("lines.txt", ["- " + "\x1b[31m" * (number == 0) + line for number, line in enumerate(uses(0))])
    succeed("senses", ORACLE, WORD, "lines.txt", "--csv", "uses.csv")
    rows = table("uses.csv")
    assert {row["sentence"][:3] for row in rows} == {"'- "}
    assert {row["sentence"][int(row["start"]) : int(row["end"])] for row in rows} == {WORD}


def test_no_use_is_encoded_twice():
    class Counting(Oracle):
        digest = "counting"

        def encode(self, words):
            encoded.append(words)
            return super().encode(words)

    encoded = []
    model = wicexp.Model(Counting())
    first = model.senses(WORD, uses(0))
    encoded.clear()
    assert model.senses(WORD, uses(0)).rows() == first.rows()
    assert not [words for words in encoded if WORD in words]


def test_a_part_of_speech_is_refused_where_neither_the_corpus_nor_the_model_has_one():
    write("lines.txt", uses(0))
    assert "--pos needs" in refusal("senses", ORACLE, WORD, "lines.txt", "--pos", "noun")
