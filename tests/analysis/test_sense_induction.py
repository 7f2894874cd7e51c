"""Clustering a word's uses into senses."""

import random
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from support.changed_corpora import PLURAL
from support.made_up import Oracle
from support.running import refusal, run, succeed, table

from wicexp.similarity.clustering import cluster_labels, vectors_to_cluster


def test_senses_of_several_corpora_are_exported_and_follow_meaning(corpora):
    succeed("senses", "py:support.made_up.Oracle", PLURAL, "old", "new", "--clusters", "2", "--csv", "uses.csv")
    rows = table("uses.csv")
    topics = {(row["cluster"], Oracle().encode(row["sentence"].split())[0][0] > 0) for row in rows}
    assert len(rows) > 150
    assert len(topics) == 2
    assert {row["corpus"] for row in rows} == {"old", "new"}
    assert all(row["sentence"][int(row["start"]) : int(row["end"])] == row["word"] for row in rows)


def test_forms_are_taken_out_only_where_the_clusters_would_repeat_them():
    chance = np.random.default_rng(0)
    senses, forms = chance.integers(2, size=(2, 200))
    vectors = np.c_[senses, 0 * forms] + chance.normal(0, 0.05, (200, 2))
    names = np.array(["bank", "banks"])[forms]
    assert vectors_to_cluster(vectors, list(names)) is vectors
    labels = cluster_labels(vectors_to_cluster(vectors + np.c_[0 * senses, 20 * forms], list(names)))
    assert adjusted_rand_score(senses, labels) > 0.9


def test_senses_separates_two_kinds_of_context(trained):
    chance = random.Random(0)
    fillers = ["water", "light", "table", "money", "time", "book"]
    frames = ["{} and {} on the bank of the river.", "She will bank it with {} or {} today.\n"]
    Path("corpus.txt").write_text(
        " ".join(frames[n % 2].format(*chance.choices(fillers, k=2)).capitalize() for n in range(60))
        + " An embankment."
    )
    result = run("senses", trained, "bank", "corpus.txt", "-k2", "--examples=60")
    _, *clusters, _ = result.out.split("\n\n")
    assert " of 60 uses" in result.out
    assert sorted(("[bank] it" in cluster, "[bank] of" in cluster) for cluster in clusters) == [
        (0, 1),
        (1, 0),
    ]
    assert Path("senses-bank.png").read_bytes().startswith(b"\x89PNG")
    assert "No form of 'zebra'" in refusal("senses", trained, "zebra", "corpus.txt")
