"""Sense tuning and distillation."""

import random
import re
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.made_up import HELD_OUT, LEMMAS, sentence, write
from support.ranks import train_on_ranks
from support.running import QUIET, refusal, results, run, succeed
from support.sense_tuning import MONEY, MUD, RIVER, WORD

import wicexp
from wicexp.models.hf.encoder import HfEncoder
from wicexp.models.sense.contamination import ContaminationFilter
from wicexp.models.sense.dataset import SenseDataset
from wicexp.runs.jobs import train_config
from wicexp.runs.training_data import scored_sentences, training_context
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, read_wic
from wicexp.training.trainable import ScoredSentences


def head(folder):
    return load_file(Path(folder, "model", "head.safetensors"))


def test_senses_carry_over_to_lemmas_that_were_held_out(tuned):
    metrics = results(tuned)[0]["metrics"]
    model = wicexp.load(tuned)
    assert metrics["valid/triple_accuracy"] > 0.9
    assert metrics["valid/coarse_accuracy"] > 0.8
    assert model.compare(RIVER, MUD, WORD).same
    assert not model.compare(RIVER, MONEY, WORD).same


def test_the_grains_share_a_score_and_the_coarse_one_is_the_default(tuned):
    model = wicexp.load(tuned)
    coarse = model.compare(RIVER, MUD, WORD, grain="coarse")
    fine = model.compare(RIVER, MUD, WORD, grain="fine")
    assert coarse == model.compare(RIVER, MUD, WORD)
    assert coarse.score == fine.score
    assert coarse != fine


def test_a_tuned_model_embeds_sentences_words_and_its_layers(tuned):
    model = wicexp.load(tuned)
    (whole,) = model.embed([RIVER])
    (alone,) = model.embed_word([RIVER], WORD)
    np.testing.assert_allclose(whole[2], alone, atol=1e-5)
    assert model.embed([RIVER], "layers")[0].shape == (3, 7, 16)


@pytest.mark.slow
def test_a_tuned_model_is_scored_on_the_suite_and_copied_whole(tuned, made_up):
    succeed("evaluate", f"model_dir={tuned}", "task=suite", f"data_dir={made_up}", *QUIET, "run_dir=run")
    np.testing.assert_array_equal(
        wicexp.load("run").embed_word([RIVER], WORD), wicexp.load(tuned).embed_word([RIVER], WORD)
    )


def test_fine_tuning_changes_the_head_of_a_tuned_model(tuned):
    further = ["experiment=finetune_wic", "task=sample_pairs", "state=sense", "trainer.max_steps=2", *QUIET]
    succeed("train", *further, f"model_dir={tuned}", "run_dir=further")
    assert not torch.equal(head("further")["linear.weight"].float(), head(tuned)["linear.weight"].float())


def test_the_best_similarity_adds_the_sense_to_the_features_of_its_base(tuned, bert):
    succeed("evaluate", f"model_dir={tuned}", "task=sample_pairs", "similarity=best", "C=0.001", *QUIET, "run_dir=run")
    assert wicexp.load("run").similarity.feature_names == [*wicexp.load(bert).encoder.feature_states, "sense"]


@pytest.mark.parametrize(("base", "layers"), [("bert", 0), ("bert", 1), ("trained", 0), ("trained", "all")])
def test_only_the_layers_that_are_asked_for_learn(request, small, base, layers):
    start = request.getfixturevalue(base)
    arguments = [f"model_dir={start}", f"model.layers={layers}", "trainer.max_steps=3", "run_dir=run"]
    succeed("train", "experiment=sense_tune", *small, *arguments)
    before, after = (wicexp.load(folder).embed([RIVER], "layers")[0] for folder in (start, "run"))
    changed = {0: [], 1: [2], "all": [1, 2]}[layers]
    assert [layer for layer in range(3) if not np.array_equal(before[layer], after[layer])] == changed


def test_own_tags_and_pairs_mix_without_wordnet(small, trained):
    generator = random.Random(0)
    rows = [f"{WORD},{sentence(WORD, sense, generator)},s{sense}" for sense in [0, 1] * 10]
    write("mine.csv", ["word,sentence,sense", *rows])
    arguments = ["train", "experiment=sense_tune", *small, f"model_dir={trained}", "model.tagged=[mine.csv]"]
    Path("empty").mkdir()
    result = succeed(*arguments, "data_dir=empty", "data.pairs=[sample_pairs]", "trainer.max_steps=3", "run_dir=run")
    assert "20 uses from mine.csv" in result.err
    assert "from sample_pairs pairs" in result.err
    assert "cannot be checked for the sentences of usim" in result.err
    model = wicexp.load("run")
    verdict = model.compare(RIVER, MUD, WORD)
    river, mud = model.embed_word([RIVER, MUD], WORD)
    assert verdict.same is None
    assert verdict.score == pytest.approx(river @ mud, abs=1e-5)
    assert "no fine threshold" in refusal("compare", "run", RIVER, MUD, "--word", WORD, "--grain", "fine")
    write("mine.csv", ["word,sentence,sense", "bank,a bank,", "bank,a river,1"])
    assert "2 bad rows" in refusal(*arguments)


@pytest.mark.slow
def test_a_student_nears_its_teacher_which_reads_once_and_the_run_resumes(
    small, tuned, trained, corpus_folder, interrupt_at, monkeypatch
):
    arguments = ["train", "experiment=distil", *small, f"teacher={tuned}", f"model_dir={trained}", "model.sentences=30"]
    arguments += [f"data.path={corpus_folder}", "trainer.max_steps=40", "optimizer.lr=0.01", "model.precision=32"]
    arguments.append("trainer.max_epochs=null")
    succeed(*arguments, "run_dir=whole")
    teacher, student = (wicexp.load(folder).embed_word([RIVER, MONEY], WORD) for folder in (tuned, "whole"))
    assert (teacher * student).sum(1).min() > 0.4  # By chance it would be near 0.
    monkeypatch.setattr(HfEncoder, "encode_uses", None)
    interrupt_at(17)
    assert run(*arguments, "run_dir=run").code == 143
    succeed(*arguments, "run_dir=run")
    torch.testing.assert_close(head("run"), head("whole"), rtol=0, atol=0)


@pytest.mark.slow
def test_three_ranks_follow_one_that_accumulates_their_batches(small, trained):
    arguments = ["experiment=sense_tune", *small, f"model_dir={trained}", "model.dropout=0", "trainer.max_steps=6"]
    succeed("train", *arguments, "data.batch_size=4", "trainer.accumulate_grad_batches=3", "run_dir=one")
    train_on_ranks(3, *arguments, "data.batch_size=4", "run_dir=three")
    torch.testing.assert_close(head("three"), head("one"), rtol=0.01, atol=0.002)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["experiment=sense_tune", "model.layers=9"], "at most 2"),
        (["experiment=sense_tune", "model.tagged=[]"], "nothing to learn from"),
        (["experiment=sense_tune", "model.sentences=5"], "a teacher"),
        (["experiment=distil", "teacher=absent"], "no such model"),
        (["experiment=distil"], "this run is offline"),
    ],
)
def test_settings_that_cannot_work_are_refused(small, bert, monkeypatch, arguments, cause):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    assert cause in refusal("train", *small, f"model_dir={bert}", *arguments)


def test_the_filter_finds_a_sentence_however_it_was_split_and_a_run_of_ten_words():
    ten = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    scored = ContaminationFilter([["don't", "go"], [*ten, "more"]])
    assert ["Do", "n't", "go", "!"] in scored
    assert ["so", *ten] in scored
    assert ["so", *ten[1:]] not in scored


def test_no_benchmark_sentence_wordnet_example_or_held_out_lemma_is_trained_on(small, made_up):
    scored = (made_up / "usim" / "usim_en.txt").read_text().partition("\t")[0]
    write("mine.csv", ["word,sentence,sense", f"{LEMMAS[0]},{scored.upper()},1", f"{LEMMAS[0]},a {LEMMAS[0]},1"])
    config = train_config(["experiment=sense_tune", *small, "model.tagged=[mine.csv,semcor]"])
    sources = SenseDataset(config.model, training_context(config, [])).sources
    assert [use.words for use in sources["mine.csv"].uses] == [("a", LEMMAS[0])]
    uses = chain.from_iterable(source.uses for source in sources.values())
    words = {word for use in uses for word in use.words}
    assert "loan" in words
    assert not words & {"example", *HELD_OUT}


def test_only_the_pairs_of_wic_are_exempt_from_the_filter(small):
    split = read_wic(SAMPLE_PAIRS, ["train"])["train"]
    scored = split.pairs[0].uses[0].words
    config = train_config(["experiment=sense_tune", *small, "model.definitions=0"])
    context = replace(
        training_context(config, []),
        further_pairs=lambda: {"wic": split, "other": split},
        scored_sentences=lambda names: ScoredSentences([scored], names),
    )
    sources = SenseDataset(config.model, context).sources
    assert len(sources["wic pairs"]) == len(split.pairs)
    assert 0 < len(sources["other pairs"]) < len(split.pairs)
    assert scored not in {use.words for use in sources["other pairs"].uses}


@pytest.mark.long
def test_the_recipes_train_on_no_sentence_of_a_real_benchmark(real_data):
    """Distillation reads all that sense tuning does, given as many definitions."""
    config = train_config(["experiment=distil", "model.definitions=30000", f"data_dir={real_data}"])
    names = ["wic", "mcl_wic", "am2ico", "usim", "raw_c", "scws", "wsd", "lexsub", "dwug"]
    sentences = {name: set(scored_sentences(config, [], [name]).sentences) for name in names}
    context = replace(
        training_context(config, []),
        scored_sentences=lambda wanted: ScoredSentences(chain(*map(sentences.get, wanted)), wanted),
    )
    sources = SenseDataset(config.model, context).sources

    def letters(sentences):
        return {re.sub(r"[\W_]", "", "".join(words).lower()) for words in set(sentences)}

    scored = letters(chain(*sentences.values()))
    read = letters(use.words for source in sources.values() for use in source.uses)
    assert len(scored) > 20_000
    assert len(read) > 69_000
    assert not scored & read
