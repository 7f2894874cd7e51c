"""Turning a corpus into shards."""

import random
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import ended, prepared, refusal, run, spawn, started, story

from wicexp.data.corpus import counting, workers
from wicexp.data.corpus.blocks import PartMaker
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.packing import pack
from wicexp.data.corpus.readers import Document
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.errors import WicexpError


def examples(corpus, split):
    shard = getattr(corpus, split)["text"]
    return [[corpus.spelling(token) for token in shard[index]] for index in range(len(shard))]


def write(texts, folder="corpus"):
    Path(folder).mkdir()
    for number, text in enumerate(texts):
        Path(folder, f"{number:03}.txt").write_text(text)
    return f"data.path={folder}"


@given(st.lists(st.tuples(st.integers(1, 30), st.booleans()), min_size=1), st.integers(1, 20))
def test_packing_keeps_sentences_whole_and_fills_examples(sentences, room):
    sizes, ends_document = map(np.array, zip(*sentences, strict=True))
    sentence_ends, ends_document[-1] = np.cumsum(sizes), True
    breaks = sentence_ends[ends_document]
    ends = pack(sentence_ends, breaks, room).tolist()
    assert set(breaks) <= set(ends) and ends[-1] == sentence_ends[-1]
    for start, end in pairwise([0, *ends]):
        assert 0 < end - start <= room
        at = np.searchsorted(sentence_ends, end)
        if sentence_ends[at] != end:
            assert sizes[at] > room
        elif end not in breaks:
            assert end - start + sizes[at + 1] > room


def test_shards_hold_every_word_in_its_real_spelling():
    text = story(0, 300)
    corpus = prepared(write([text]), "data.max_vocab=20")
    assert len(corpus.vocabulary) == 24 and corpus.vocabulary.tokens[4:6] == [".", "the"]
    train, valid = examples(corpus, "train"), examples(corpus, "valid")
    assert valid and [word for example in train + valid for word in example] == Tokenizer().words(text)
    assert all(len(example) <= 48 and example[-1] in ".?" for example in train)


CHUNKS = ["a", "a\0", "fifteen_letters", "fifteen_letters.", "fifteen_letters!", "Éa.", '"', "Mr.", "\u200b", "so?"]
SPACES = [" ", "  ", "\t", "\u00a0", "\n", " \n\n", "\u2028"]
MAKER = PartMaker(Tokenizer())


@given(st.lists(st.lists(st.sampled_from(CHUNKS + SPACES) | st.text(max_size=3)).map("".join)))
def test_parts_have_the_tokenisers_own_sentences(texts):
    part = MAKER.make(map(Document, texts), Notes())
    pieces = np.split(part.tokens, part.sentence_ends)[:-1]
    expected = [sentence for text in texts for line in text.split("\n") for sentence in Tokenizer().sentences(line)]
    assert [[part.words[token] for token in piece] for piece in pieces] == [
        [t.text for t in tokens] for tokens in expected
    ]
    assert part.document_sizes.tolist() == [len(words) for text in texts if (words := Tokenizer().words(text))]


def test_validation_documents_are_never_trained_on_or_counted():
    corpus = prepared(write(f"Word{n} is here. " * 30 for n in [*range(50), *range(50)]), "data.valid_fraction=0.1")
    train, valid = ({example[0] for example in examples(corpus, split)} for split in ("train", "valid"))
    assert valid and not train & valid and len(train | valid) == 50
    assert not valid & set(corpus.vocabulary.tokens)


def test_spilled_counts_are_exact(monkeypatch):
    monkeypatch.setattr(counting, "MOST_IN_MEMORY", 10)
    words = [f"w{number}" for number in np.random.default_rng(0).zipf(1.5, 3000)]
    counter = counting.WordCounter(Path("counts"))
    for start in range(0, len(words), 100):
        counter.add(Counter(words[start : start + 100]).items())
    assert any(Path("counts").iterdir())
    assert dict(counter.most_common(2, None)) == {word: count for word, count in Counter(words).items() if count >= 2}


def test_cache_follows_files_and_settings():
    path = write([story(0), story(1)])
    first = prepared(path)
    made = (first.folder / "corpus.json").stat().st_mtime_ns
    assert prepared(path, "seed=5").folder == first.folder and (first.folder / "corpus.json").stat().st_mtime_ns == made
    assert prepared(path, "data.min_count=2").folder != first.folder
    Path("corpus/000.txt").write_text(story(2))
    assert prepared(path).info["digest"] != first.info["digest"]


def test_interrupted_preparation_makes_only_the_missing_parts(monkeypatch):
    monkeypatch.setattr(workers, "JOB_BYTES", 2000)
    arguments = write(map(story, range(12))), "data.workers=1"
    whole, make_part, made = prepared(*arguments, "cache_dir=whole"), workers._run_job, []

    def failing(*job):
        if len(made) >= 5:
            raise WicexpError("cut off")
        made.append(make_part(*job))

    monkeypatch.setattr(workers, "_run_job", failing)
    with pytest.raises(WicexpError, match="cut off"):
        prepared(*arguments, "cache_dir=cut")
    monkeypatch.setattr(workers, "_run_job", lambda *job: made.append(make_part(*job)))
    assert prepared(*arguments, "cache_dir=cut").info == whole.info and len(made) == 12


def test_two_jobs_at_once_with_several_workers_give_the_same_shards_as_one_worker():
    words = [f"w{number}" for number in range(3000)]
    path = write(" ".join(random.Random(seed).choices(words, k=110_000)) for seed in range(5))
    command = [sys.executable, "-m", "wicexp", "prepare", path, "data.workers=2", "cache_dir=both"]
    with started(command) as first, started(command) as second:
        outcomes = [ended(first), ended(second)]
    assert [outcome.code for outcome in outcomes] == [0, 0] and outcomes[0].out == outcomes[1].out
    assert sum("Preparing" in outcome.err for outcome in outcomes) == 1
    assert prepared(path, "cache_dir=both").info == prepared(path, "data.workers=1", "cache_dir=one").info


def test_the_workers_do_not_run_a_users_script_again():
    settings = [write(story(seed, 200) for seed in range(4)), "data.workers=2"]
    Path("script.py").write_text(
        "from wicexp.data.corpus import workers\n"
        "from wicexp.runs.jobs import prepared, train_config\n"
        "assert __name__ == '__main__'\n"
        "workers.JOB_BYTES = 2000\n"
        f"print(len(prepared(train_config({settings})).vocabulary))\n"
    )
    assert int(spawn([sys.executable, "script.py"]).out) == len(prepared(*settings).vocabulary)


def test_preparation_ends_with_its_counts():
    path = write(["One two three. One two."])
    Path("corpus/cover.png").write_bytes(b"\x89PNG" + bytes(50))
    out = run("prepare", path, "data.min_count=1").out
    assert "1 documents, 7 words" in out and "unknown" in out and "not text: 1 (corpus/cover.png)" in out


@pytest.mark.parametrize(
    ("texts", "arguments", "cause"),
    [
        ([], ["data.path=nowhere"], "nowhere: no such file"),
        ([], ["data.path=corpus"], "is empty"),
        (["", " \n"], ["data.path=corpus"], "holds no words"),
        ([story(0)], ["data.path=corpus", "data.min_count=999"], "data.min_count=999 leaves the vocabulary empty"),
        ([], ["data=text"], "needs data.path"),
        ([], ["data=books"], "bring your own"),
        ([], ["data=wikipedia"], "over 20 GB"),
        ([], ["data_dir=nowhere"], "no such folder"),
    ],
)
def test_unusable_corpus_gets_one_message(texts, arguments, cause):
    write(texts)
    assert cause in refusal("train", "task=none", "run_dir=run", *arguments)
    assert not Path("run").exists()


def test_wikipedia_and_books_in_data_dir_are_the_default():
    write([story(0)], "wikipedia"), write([story(1)], "books")
    assert list(prepared("data_dir=.").train) == ["wikipedia", "books"]
