"""The task of word sense induction."""

import random

import pytest
from support.made_up import LEMMAS, Oracle, sentence, write

import wicexp
from wicexp.tasks.wsi.files import read_labelled_uses


def test_an_encoder_that_knows_the_senses_is_perfect_and_one_cluster_has_the_known_score():
    chance = random.Random(0)
    rows = [f"{word},{number % 2},{sentence(word, number % 2, chance)}" for word in LEMMAS for number in range(20)]
    write("uses.csv", ["word,sense,sentence", *rows])
    results = wicexp.evaluate(Oracle(), "wsi", "task.path=uses.csv", logger="none", report=False, run_dir="run")
    (record,) = results.records
    assert record.metrics["test/geometric_mean"] == pytest.approx(1)
    assert record.metrics["test/adjusted_rand"] == pytest.approx(1)
    one_cluster = results.controls[0].metrics
    same_sense_pairs, all_pairs = 2 * 45, 190
    assert one_cluster["test/paired_f"] == pytest.approx(2 * same_sense_pairs / (same_sense_pairs + all_pairs))
    assert one_cluster["test/geometric_mean"] == 0


def test_the_word_is_found_in_the_marked_sentence_of_semeval_2010(tmp_path):
    passage = "A bank fell .  <TargetSentence>The  banks rose .  </TargetSentence>So it went ."
    write("data/nouns/bank.n.xml", [f"<bank.n.test><bank.n.1>{passage}</bank.n.1></bank.n.test>"])
    write("data/keys/all.key", ["bank.n bank.n.1 bank.n.3"])
    uses, _ = read_labelled_uses(tmp_path / "data", "en")
    ((labelled,),) = uses.values()
    assert labelled.use.sentence == "A bank fell . The banks rose . So it went ."
    assert (labelled.use.word, labelled.sense) == ("banks", "bank.n.3")
