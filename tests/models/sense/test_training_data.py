"""The text that sense tuning and distillation read."""

import random

import pytest
from support.made_up import key, sentence, write
from support.running import QUIET, refusal, succeed
from support.word_uses import WORD

import wicexp


def write_tagged(senses, offsets=""):
    generator = random.Random(0)
    rows = [
        f"{sentence(WORD, number % 2, generator)},{WORD},{sense},{offsets or ','}"
        for number, sense in enumerate(senses)
    ]
    write("tagged.csv", ["sentence,word,sense,start,end", *rows])


def test_tagged_offsets_that_miss_the_word_and_mistyped_keys_are_named(tune):
    command = [*tune, "experiment=sense_tune", "model.tagged=[tagged.csv]", "model.benchmarks=[]"]
    write_tagged(["river", "money"], "0,3")
    assert "2 bad rows" in refusal(*command)
    assert f"no form of {WORD!r}" in refusal(*command)
    write_tagged([key(WORD, 0), key(WORD, 1)] * 4 + [f"{WORD}%1:99:00::"] * 3)
    notes = succeed(*command).err
    assert "3 rows of tagged.csv are left out" in notes
    assert "Learning from 8 uses" in notes


@pytest.mark.parametrize("end", [".", ""])
def test_distillation_reads_a_corpus_in_lower_case_and_refuses_one_that_gives_nothing(tune, trained, end):
    command = [*tune, "experiment=distil", f"teacher={trained}", "model.layers=0", "model.benchmarks=[]", "data=text"]
    write("lower.txt", [f"the boat left the river {number} {end} " * 20 + "\n" for number in range(5)])
    assert f"The corpus gives {100 if end else 15} sentences" in succeed(*command, "data.path=lower.txt").err
    write("short.txt", ["Too short.", "Also short."])
    assert "gives no sentence to learn from. 2 of its" in refusal(*command, "data.path=short.txt")


def test_a_score_on_a_benchmark_that_the_training_text_was_not_checked_for_is_marked(tune, made_up):
    notes = succeed(*tune, "experiment=sense_tune", "model.benchmarks=[usim,mcl_wic]", "run_dir=tuned").err
    assert "cannot be checked for the sentences of mcl_wic" in notes
    assert wicexp.load("tuned").training().checked_tasks == ["usim"]
    scored = wicexp.evaluate("tuned", ["usim", "raw_c"], *QUIET, data_dir=made_up)
    assert "not checked for the sentences of RAW-C" in str(scored)
    assert "sentences of Usim" not in str(scored)
    assert "sense_tune †" in str(scored)
