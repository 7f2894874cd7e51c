"""Clustering a word's uses into senses."""

import random
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from support.changed_corpora import MOVED, PLURAL
from support.made_up import TOPICS, Oracle
from support.running import refusal, run, succeed, table

from wicexp.analysis.induction import _warn_of_many_unassigned
from wicexp.similarity.fitted import unit_vectors
from wicexp.similarity.senses import UNASSIGNED, find_senses


def test_senses_of_several_corpora_are_exported_and_follow_meaning(corpora):
    succeed("senses", "py:support.made_up.Oracle", PLURAL, "old", "new", "--clusters", "2", "--csv", "uses.csv")
    rows = table("uses.csv")
    topics = {(row["cluster"], Oracle().encode(row["sentence"].split())[0][0] > 0) for row in rows}
    assert len(rows) > 150
    assert len(topics) == 2
    assert {row["corpus"] for row in rows} == {"old", "new"}
    assert all(row["sentence"][int(row["start"]) : int(row["end"])] == row["word"] for row in rows)


def uses_of_senses(senses, seed=0):
    """Vectors that share a direction for the word, as a sense head's do, with a further one for each sense."""
    noise = np.random.default_rng(seed).normal(scale=0.07, size=(len(senses), 64))
    return unit_vectors(np.eye(64)[0] + 0.7 * np.eye(64)[1 + np.asarray(senses)] + noise)


@pytest.mark.parametrize("is_sense_tuned", [True, False])
@pytest.mark.parametrize("sizes", [[150], [100, 20], [60, 50, 40, 30]])
def test_the_number_of_senses_is_found_and_may_be_one(sizes, is_sense_tuned):
    senses = np.repeat(range(len(sizes)), sizes)
    vectors = uses_of_senses(senses)
    clusters = find_senses(vectors, is_sense_tuned=is_sense_tuned)
    assert adjusted_rand_score(senses, clusters.assign(vectors).nearest) == 1


def test_a_use_between_two_senses_or_far_from_both_is_left_unassigned():
    vectors = uses_of_senses([0] * 50 + [1] * 50)
    clusters = find_senses(vectors, is_sense_tuned=True)
    doubtful = unit_vectors(np.array([vectors.mean(axis=0), np.eye(64)[1] + 3 * np.eye(64)[9]]))
    assert clusters.assign(doubtful).labels.tolist() == [UNASSIGNED, UNASSIGNED]
    assert np.mean(clusters.assign(vectors).labels == UNASSIGNED) < 0.05


def test_parts_of_speech_are_kept_apart_and_a_few_names_are_no_sense():
    vectors = uses_of_senses([0] * 90 + [1] * 10)
    parts_of_speech = ["noun"] * 45 + ["verb"] * 45 + ["noun"] * 10
    are_capitalised = [False] * 90 + [True] * 10
    clusters = find_senses(vectors, parts_of_speech, are_capitalised, is_sense_tuned=True)
    labels = clusters.assign(vectors, parts_of_speech).labels
    assert (labels[90:] == UNASSIGNED).all()
    assigned = np.flatnonzero(labels != UNASSIGNED)
    assert len(assigned) > 80
    assert [clusters.parts_of_speech[labels[row]] for row in assigned] == [parts_of_speech[row] for row in assigned]


def test_senses_get_their_collocates_and_their_shares_of_each_period(dated):
    result = succeed("senses", "py:support.made_up.Oracle", MOVED, "dated.csv", "--by", "year", "--bin", "50")
    old_sense, new_sense = [line for line in result.out.splitlines() if line[:2] in ("1.", "2.")]
    assert set(re.findall("[a-z]+", old_sense)) <= set(TOPICS[0])
    assert set(re.findall("[a-z]+", new_sense)) <= set(TOPICS[1])
    assert re.search(r"1850 +100% \(\d+\) +0% \(0\)", result.out)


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


def test_a_period_with_many_unassigned_uses_is_named_and_one_with_few_is_not(monkeypatch):
    warnings = []
    monkeypatch.setattr("wicexp.analysis.induction.log.warning", warnings.append)
    early = SimpleNamespace(period="1900")
    late = SimpleNamespace(period="2000")
    _warn_of_many_unassigned("bank", uses=[early] * 30 + [late] * 30, unassigned=[early] * 5 + [late] * 11)
    (warning,) = warnings
    assert "11 of 30 in 2000" in warning
    assert "1900" not in warning
