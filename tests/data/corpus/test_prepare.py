"""Turning a corpus into shards."""

import pickle
import random
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import ended, prepared, refusal, spawn, started, story, succeed

from wicexp.data.corpus import counting, workers
from wicexp.data.corpus.blocks import BlockMaker
from wicexp.data.corpus.documents import Document
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.packing import pack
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
def test_packing_keeps_sentences_whole_and_fills_examples(sentences, max_tokens):
    lengths = np.array([length for length, _ in sentences])
    ends_document = np.array([is_last for _, is_last in sentences])
    ends_document[-1] = True
    sentence_ends = np.cumsum(lengths)
    breaks = sentence_ends[ends_document]

    ends = pack(sentence_ends, breaks, max_tokens).tolist()
    assert set(breaks) <= set(ends)
    assert ends[-1] == sentence_ends[-1]
    for start, end in pairwise([0, *ends]):
        assert 0 < end - start <= max_tokens
        sentence = np.searchsorted(sentence_ends, end)
        if sentence_ends[sentence] != end:
            assert lengths[sentence] > max_tokens, "Only a sentence that is too long may be split."
        elif end not in breaks:
            assert end - start + lengths[sentence + 1] > max_tokens, "The next sentence would have fitted."


def test_shards_hold_every_word_in_its_real_spelling():
    text = story(0, 300)
    corpus = prepared(write([text]), "data.max_vocab=20")
    assert len(corpus.vocabulary) == 24
    assert corpus.vocabulary.tokens[4:6] == [".", "the"]
    train = examples(corpus, "train")
    valid = examples(corpus, "valid")
    assert valid
    assert [word for example in train + valid for word in example] == Tokenizer().words(text)
    assert all(len(example) <= 48 and example[-1] in ".?" for example in train)


CHUNKS = ["a", "a\0", "fifteen_letters", "fifteen_letters.", "fifteen_letters!", "Éa.", '"', "Mr.", "\u200b", "so?"]
SPACES = [" ", "  ", "\t", "\u00a0", "\n", " \n\n", "\u2028"]
MAKER = BlockMaker(Tokenizer())


@given(st.lists(st.lists(st.sampled_from(CHUNKS + SPACES) | st.text(max_size=3)).map("".join)))
def test_blocks_have_the_tokenizers_own_sentences(texts):
    block = MAKER.make(map(Document, texts), Notes())
    tokenizer = Tokenizer()
    expected = []
    for line in "\n".join(texts).split("\n"):
        expected += [[token.text for token in sentence] for sentence in tokenizer.sentences(line)]
    sentences = np.split(block.tokens, block.sentence_ends)[:-1]
    assert [[block.words[token] for token in sentence] for sentence in sentences] == expected
    word_counts = [len(tokenizer.words(text)) for text in texts]
    assert block.document_sizes.tolist() == [count for count in word_counts if count]


def test_validation_documents_are_never_trained_on_or_counted():
    documents = [f"Word{number} is here. " * 30 for number in range(50)]
    corpus = prepared(write(documents + documents), "data.valid_fraction=0.1")
    train = {example[0] for example in examples(corpus, "train")}
    valid = {example[0] for example in examples(corpus, "valid")}
    assert valid
    assert train.isdisjoint(valid)
    assert len(train | valid) == 50
    assert valid.isdisjoint(corpus.vocabulary.tokens)


def test_a_corpus_shows_its_size_and_is_pickled_as_its_folder():
    corpus = prepared(write([story(0, 300)]), "data.max_vocab=20")
    tokens = len(corpus.train["text"].values)
    assert repr(corpus) == f"<Corpus of text: {tokens:,} training tokens, vocabulary of 24>"
    pickled = pickle.dumps(corpus)
    assert len(pickled) < 1000
    assert examples(pickle.loads(pickled), "train") == examples(corpus, "train")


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
    assert prepared(path, "seed=5").folder == first.folder
    assert (first.folder / "corpus.json").stat().st_mtime_ns == made
    assert prepared(path, "data.min_count=2").folder != first.folder
    Path("corpus/000.txt").write_text(story(2))
    assert prepared(path).info["digest"] != first.info["digest"]


def test_interrupted_preparation_makes_only_the_missing_blocks(monkeypatch):
    monkeypatch.setattr(workers, "JOB_BYTES", 2000)
    arguments = [write(map(story, range(12))), "data.workers=1"]
    whole = prepared(*arguments, "cache_dir=whole")
    run_job = workers._run_job
    finished_jobs = []

    def run_and_count(*job):
        run_job(*job)
        finished_jobs.append(job)

    def fail_after_five(*job):
        if len(finished_jobs) >= 5:
            raise WicexpError("cut off")
        run_and_count(*job)

    monkeypatch.setattr(workers, "_run_job", fail_after_five)
    with pytest.raises(WicexpError, match="cut off"):
        prepared(*arguments, "cache_dir=cut")
    monkeypatch.setattr(workers, "_run_job", run_and_count)
    assert prepared(*arguments, "cache_dir=cut").info == whole.info
    assert len(finished_jobs) == 12


@pytest.mark.slow
def test_two_jobs_at_once_with_several_workers_give_the_same_shards_as_one_worker():
    words = [f"w{number}" for number in range(3000)]
    path = write(" ".join(random.Random(seed).choices(words, k=110_000)) for seed in range(5))
    command = [sys.executable, "-m", "wicexp", "prepare", path, "data.workers=2", "cache_dir=both"]
    with started(command) as first, started(command) as second:
        outcomes = [ended(first), ended(second)]
    assert [outcome.code for outcome in outcomes] == [0, 0]
    assert outcomes[0].out == outcomes[1].out
    assert sum("Preparing" in outcome.err for outcome in outcomes) == 1
    assert prepared(path, "cache_dir=both").info == prepared(path, "data.workers=1", "cache_dir=one").info


def test_the_workers_do_not_run_a_users_script_again():
    settings = [write(story(seed, 200) for seed in range(4)), "data.workers=2"]
    Path("script.py").write_text(
        "import wicexp\n"
        "from wicexp.data.corpus import workers\n"
        "assert __name__ == '__main__'\n"
        "workers.JOB_BYTES = 2000\n"
        f"print(len(wicexp.prepare(*{settings}).vocabulary))\n"
    )
    assert int(spawn([sys.executable, "script.py"]).out) == len(prepared(*settings).vocabulary)


def test_a_worker_ends_when_its_parent_is_killed():
    script = (
        "import os, time\n"
        "from wicexp.data.corpus import workers\n"
        "executor = workers._start_executor(2)\n"
        "print(executor.submit(os.getpid).result(), flush=True)\n"
        "time.sleep(200)\n"
    )
    with started([sys.executable, "-c", script]) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.kill()
        # The worker shares its parent's pipes, so this times out for as long as it lives.
        parent.communicate(timeout=30)


def test_preparation_ends_with_its_counts():
    path = write(["One two three. One two."])
    Path("corpus/cover.png").write_bytes(b"\x89PNG" + bytes(50))
    out = succeed("prepare", path, "data.min_count=1").out
    assert "1 documents, 7 words" in out
    assert "unknown" in out
    assert "not text: 1 (corpus/cover.png)" in out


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
    with pytest.raises(WicexpError, match=cause):
        prepared(*arguments)


def test_a_refused_corpus_leaves_no_run_folder():
    assert "holds no words" in refusal("train", "task=none", "run_dir=run", write([""]))
    assert not Path("run").exists()


def test_wikipedia_and_books_in_data_dir_are_the_default():
    write([story(0)], "wikipedia")
    write([story(1)], "books")
    assert list(prepared("data_dir=.").train) == ["wikipedia", "books"]
