"""Reading and splitting labelled texts."""

import json
import tarfile
from pathlib import Path

import pytest
from support.made_up import write
from support.running import refusal

from wicexp.data.paths import Paths
from wicexp.errors import WicexpError
from wicexp.tasks.classification.files import load_texts
from wicexp.tasks.classification.imdb import find_imdb

SPELLINGS = ["Spam", "ham", "spam ", "HAM"]
ROWS = [f"text {number};{SPELLINGS[number % 4]}" for number in range(100)]


def load(path):
    return load_texts(Path(path), wants_test=True)


def sizes(dataset):
    return {name: len(split.texts) for name, split in dataset.splits.items()}


@pytest.fixture
def archive(imdb):
    with tarfile.open("imdb.tar.gz", "w:gz") as file:
        file.add(imdb, "aclImdb")
    return Path("imdb.tar.gz")


def test_the_archive_reads_like_its_folder(imdb, archive):
    dataset = load(archive)
    assert dataset == load(imdb)
    assert dataset.label_names == ("neg", "pos")
    assert sizes(dataset) == {"train": 216, "dev": 24, "test": 60}
    assert "<br" not in json.dumps(dataset.splits)


def test_an_archive_that_is_cut_short_is_refused_before_any_training(archive):
    Path("cut.tar.gz").write_bytes(archive.read_bytes()[:9000])
    assert "cut short" in refusal("train", "task=imdb", "task.path=cut.tar.gz")


def test_a_table_is_split_and_its_labels_may_be_spelled_in_several_ways():
    write("mine.csv", ["Text;Label", *ROWS])
    dataset = load("mine.csv")
    assert dataset.label_names == ("Spam", "ham")
    assert sizes(dataset) == {"train": 72, "dev": 8, "test": 20}
    for split in dataset.splits.values():
        numbers = [int(text.removeprefix("text ")) for text in split.texts]
        assert split.labels == [number % 2 == 1 for number in numbers]


def test_a_third_label_is_refused_with_its_count():
    write("mine.csv", ["Text;Label", *ROWS, "x;eggs"])
    with pytest.raises(WicexpError, match=r"eggs \(1\)"):
        load("mine.csv")


@pytest.mark.long
def test_real_imdb_is_read_whole(real_data):
    dataset = load(find_imdb(Paths(str(real_data), None, offline=True), mirror=None))
    counts = sizes(dataset)
    assert counts["train"] + counts["dev"] == 25_000
    assert counts["test"] == 25_000
    assert sum(dataset.splits["test"].labels) == 12_500


def test_training_texts_that_are_in_test_are_dropped():
    rows = [f"text {number},{number % 2}" for number in range(40)]
    train = [f"{row},train" for row in rows]
    test = [f"{row},test" for row in rows[:8]]
    write("texts.csv", ["text,label,split", *train, *test])
    dataset = load("texts.csv")
    assert list(dataset.left_out.values()) == [8]
    assert set(dataset.splits["train"].texts).isdisjoint(dataset.splits["test"].texts)
