"""Loading a benchmark of pairs."""

import hashlib
import shutil
from pathlib import Path

import pytest
from support.running import refusal
from support.wic_files import NAMES, load

from wicexp.data.text.uses import Pair, Split, Use
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, Benchmark, read_wic


@pytest.fixture
def wic():
    return Path(shutil.copytree(SAMPLE_PAIRS, "wic"))


def test_sample_is_balanced_and_its_splits_share_no_word():
    splits = read_wic(SAMPLE_PAIRS, NAMES).values()
    assert [(len(split.pairs), sum(split.labels)) for split in splits] == [(180, 90), (60, 30), (60, 30)]
    lemmas = [{pair.lemma for pair in split.pairs} for split in splits]
    assert len(set.union(*lemmas)) == sum(map(len, lemmas))


def test_the_samples_indices_point_at_forms_of_the_lemma():
    for split in read_wic(SAMPLE_PAIRS, NAMES).values():
        for pair in split.pairs:
            initials = {use.words[use.focus][0].lower() for use in pair.uses}
            assert initials == {pair.lemma[0]}


def test_the_digest_hashes_the_text_that_stored_runs_were_made_with():
    pair = Pair("bank", "N", (Use(("a", "bank"), 1), Use(("Banks",), 0)))
    benchmark = Benchmark("wic", {"dev": Split([pair], [True], ids=["7"])}, folds=[0])
    text = (
        "Benchmark(name='wic', splits={'dev': Split(pairs=[Pair(lemma='bank', part_of_speech='N', "
        "uses=(Use(words=('a', 'bank'), focus=1), Use(words=('Banks',), focus=0)))], labels=[True])})"
    )
    assert benchmark.digest() == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows_read_like_clean_ones(wic, encoding):
    for path in wic.iterdir():
        path.write_bytes((path.read_text() + "\n").replace("\n", "\r\n").encode(encoding))
    assert read_wic(wic, NAMES) == read_wic(SAMPLE_PAIRS, NAMES)


def test_indices_count_only_ascii_spaces(wic):
    (wic / "dev.data.txt").write_text("bank\tN\t2-0\tIt\u00a0is a bank .\tBanks lend .\n", encoding="utf-8")
    (wic / "dev.gold.txt").write_text("F\n")
    assert [use.words[use.focus] for use in read_wic(wic, NAMES)["dev"].pairs[0].uses] == ["bank", "Banks"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("dev.gold.txt", "T\nF\n", "dev.gold.txt has 2 labels, but wic/dev.data.txt has 60 pairs"),
        ("dev.gold.txt", "T\n-1\n", "dev.gold.txt, line 2: the label is '-1'"),
        ("dev.data.txt", "bank\tN\tA bank .\n", "line 1: expected five fields"),
        ("dev.data.txt", "bank\tN\t1-7\tA bank .\tA bank .\n", "index 7 is past the 3 words of sentence 2"),
        ("train.gold.txt", "T\n" * 180, "needs both T and F"),
    ],
    ids=range(5),
)
def test_a_faulty_file_is_refused_with_its_fault(wic, name, content, cause):
    (wic / name).write_text(content)
    with pytest.raises(WicexpError) as error:
        read_wic(wic, NAMES)
    assert cause in str(error.value)


def test_a_faulty_file_is_refused_before_any_training(wic, tiny):
    (wic / "dev.gold.txt").write_text("T\nF\n")
    assert "dev.gold.txt has 2 labels" in refusal("train", *tiny, "task=wic", "data_dir=.", "run_dir=run")
    assert not Path("run").exists()


def test_unlabelled_test_split_is_read_without_labels(wic):
    (wic / "test.gold.txt").unlink()
    assert load("task=wic", "task.path=wic").splits["test"].labels is None
