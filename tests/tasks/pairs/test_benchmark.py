"""Loading a benchmark of pairs."""

import shutil
from pathlib import Path

import pytest
from support.running import refusal
from support.wic_files import NAMES, load

from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, read_wic


@pytest.fixture
def wic():
    return Path(shutil.copytree(SAMPLE_PAIRS, "wic"))


def test_sample_is_balanced_and_its_splits_share_no_word():
    splits = read_wic(SAMPLE_PAIRS, NAMES).values()
    assert [(len(split.pairs), sum(split.labels)) for split in splits] == [(180, 90), (60, 30), (60, 30)]
    lemmas = [{pair.lemma for pair in split.pairs} for split in splits]
    assert len(set.union(*lemmas)) == sum(map(len, lemmas))
    assert all(
        use.words[use.focus][0].lower() == pair.lemma[0] for s in splits for pair in s.pairs for use in pair.uses
    )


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
def test_faulty_file_is_refused_before_any_training(wic, tiny, name, content, cause):
    (wic / name).write_text(content)
    assert cause in refusal("train", *tiny, "task=wic", "data_dir=.", "run_dir=run")
    assert not Path("run").exists()


def test_unlabelled_test_split_is_read_without_labels(wic):
    (wic / "test.gold.txt").unlink()
    assert load("task=wic", "task.path=wic").splits["test"].labels is None
