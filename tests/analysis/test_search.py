"""Searching a corpus for the uses that mean what an example does."""

from support.made_up import TOPICS, Oracle, write
from support.running import refusal, succeed, table
from support.word_uses import ORACLE, WORD, uses

import wicexp

EXAMPLE = f"money loan {WORD} cash debt fee ."


def test_the_hits_have_the_examples_sense_and_their_sources_best_first():
    write("corpus.csv", ["speaker,text", *(f"Speaker {number},{line}" for number, line in enumerate(uses(0)))])
    result = succeed("search", ORACLE, EXAMPLE, "corpus.csv", "--word", WORD, "-n", "12", "-o", "hits.csv")
    hits = table("hits.csv")
    assert len(hits) == 12
    assert all(hit["sentence"].split()[0] in TOPICS[1] for hit in hits)
    scores = [float(hit["score"]) for hit in hits]
    assert scores == sorted(scores, reverse=True)
    assert f"corpus.csv, {hits[0]['document']}, {hits[0]['speaker']}" in result.out
    assert "is an input" in refusal("search", ORACLE, EXAMPLE, "corpus.csv", "--word", WORD, "-o", "corpus.csv")
    assert "no target word" in refusal("search", ORACLE, EXAMPLE, "corpus.csv")


def test_a_calibrated_model_gives_probabilities_and_a_partial_search_says_so():
    similarity = wicexp.Similarity("hidden", "cosine", threshold=0.5, platt_slope=10)
    marked = EXAMPLE.replace(WORD, f"<t>{WORD}</t>")
    hits = wicexp.Model(Oracle(), similarity).search(marked, uses(0), count=100, uses=20)
    assert (len(hits), hits.compared, hits.total) == (20, 20, 24)
    assert hits[0].probability > 0.9
    assert hits[-1].probability < 0.1
    assert hits.rows()[0]["probability"] == hits[0].probability
