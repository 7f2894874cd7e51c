"""Reading and splitting labelled texts."""

import json
import tarfile
from pathlib import Path

from support.made_up import write
from support.running import refusal

import wicexp
from wicexp.data.paths import Paths
from wicexp.runs.jobs import train_config
from wicexp.tasks.classification.files import load_reviews


def reviews(*overrides):
    config = train_config(["task=imdb", *overrides])
    return load_reviews(config.task, config)


def test_the_archive_reads_like_its_folder(imdb):
    with tarfile.open("imdb.tar.gz", "w:gz") as archive:
        archive.add(imdb, "aclImdb")
    found = reviews("task.path=imdb.tar.gz")
    assert found == reviews(f"task.path={imdb}") and found.labels == ("neg", "pos")
    assert [len(texts) for texts, _ in found.splits.values()] == [216, 24, 60] and "<br" not in json.dumps(found.splits)
    Path("cut.tar.gz").write_bytes(Path("imdb.tar.gz").read_bytes()[:9000])
    assert "cut short" in refusal("train", "task=imdb", "task.path=cut.tar.gz")


def test_a_users_table_is_split_and_checked():
    rows = [f"text {n};{['Spam', 'ham', 'spam ', 'HAM'][n % 4]}" for n in range(100)]
    Path("mine.csv").write_text("\n".join(["Text;Label", *rows]))
    found = reviews("task.path=mine.csv")
    assert found.labels == ("Spam", "ham") and [len(texts) for texts, _ in found.splits.values()] == [72, 8, 20]
    assert all(
        label == int(text[5:]) % 2 for split in found.splits.values() for text, label in zip(*split, strict=True)
    )
    Path("mine.csv").write_text("\n".join(["Text;Label", *rows, "x;eggs"]))
    assert "eggs (1)" in refusal("train", "task=imdb", "task.path=mine.csv")


def test_real_imdb_is_read_whole(real_data):
    splits = reviews(f"data_dir={real_data}").splits
    assert (
        len(splits["train"][0]) + len(splits["dev"][0])
        == len(splits["test"][0])
        == 2 * sum(splits["test"][1])
        == 25_000
    )


def test_training_texts_that_are_in_test_are_dropped():
    rows = [f"text {number},{number % 2}" for number in range(40)]
    write("texts.csv", ["text,label,split", *(f"{row},train" for row in rows), *(f"{row},test" for row in rows[:8])])
    reviews = load_reviews(wicexp.TextTask(path="texts.csv"), Paths(None, None, True))
    assert list(reviews.left_out.values()) == [8] and not {*reviews.splits["train"][0]} & {*reviews.splits["test"][0]}
