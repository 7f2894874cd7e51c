"""The BiLM that reads characters."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.ranks import train_on_ranks
from support.running import (
    QUIET,
    perplexity,
    prepared,
    refusal,
    results,
    run,
    same_weights,
    story,
    succeed,
    weights,
)

import wicexp
from wicexp.data.text.ptb import PtbTokenizer
from wicexp.data.text.vocabulary import UNK
from wicexp.models.bilm.network import Architecture, BiLM
from wicexp.models.pretraining.datamodule import CorpusDataModule
from wicexp.nn.characters import CharacterCnn, Highway, spell
from wicexp.runs.jobs import train_config

SMALL = ["model=bilm_char", "model.filter_widths=[2,5]", "model.filters=[16,32]", "model.dense=64"]
ODD_WORDS = ["blorf", "blorg", "a" * 99 + "b", "a" * 100, "😀", "😁", "日本語", "日本人", "слово"]


@pytest.fixture(scope="module")
def spelled(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spelled")
    result = run("train", *tiny, *SMALL, "trainer.max_steps=20", f"run_dir={folder}")
    assert result.code == 0, result.err
    return folder


@pytest.fixture
def ptb():
    Path("ptb").mkdir()
    for seed, split in enumerate(["train", "valid", "test"]):
        lines = story(seed, 200 if split == "train" else 20).lower().split(" . ")
        Path(f"ptb/ptb.{split}.txt").write_text(
            "".join(f" {line.strip()} N third-quarter <unk> corp. \n" for line in lines)
        )
    return ["experiment=elmo_ptb", *SMALL[1:], "model.width=64", "model.cells=64", "data.path=ptb", *QUIET]


def test_highway_follows_its_formula():
    torch.manual_seed(0)
    layer = Highway(6)
    y = torch.randn(4, 6)
    t = torch.sigmoid(y @ layer.gate.weight.T + layer.gate.bias)
    torch.testing.assert_close(
        layer(y), t * torch.relu(y @ layer.transform.weight.T + layer.transform.bias) + (1 - t) * y
    )


def test_the_cnn_is_a_convolution_then_max_then_tanh_whatever_else_it_reads():
    torch.manual_seed(0)
    cnn = CharacterCnn(3, [(5, 7)], 4)
    embedded = cnn.characters[[2, *b"banks", 3]].T[None]
    kernel = cnn.convolutions[0].weight.view(7, 3, 5)
    bias = cnn.convolutions[0].bias
    expected = cnn.projection(cnn.highway(torch.conv1d(embedded, kernel, bias).amax(2).tanh()))
    torch.testing.assert_close(cnn(spell(["x" * 40, "banks", "a", "other"], 5, 32))[1:2], expected)


def test_the_preset_is_the_published_network():
    cnn = BiLM(Architecture.of(train_config(["model=bilm_char"]).model, 10)).cnn
    assert cnn.convolutions[0].weight.shape == (1000, 5 * 15)
    assert cnn.highway.gate.weight.shape == (1000, 1000)
    config = train_config(["experiment=elmo_ptb"])
    assert (config.trainer.max_epochs, config.data.batch_size, config.optimizer.lr) == (12, 20, 1)


def test_any_unknown_word_gets_a_vector_of_its_own(spelled):
    model = wicexp.load(spelled)
    vectors = np.array([rows[1] for rows in model.embed([["the", word, "fell"] for word in ODD_WORDS], "hidden")])
    assert np.isfinite(vectors).all()
    assert len(np.unique(vectors.round(5), axis=0)) == len(ODD_WORDS)
    assert model.embed([["the", "😀", "fell"]], "hidden")[0][1] == pytest.approx(vectors[4], abs=1e-4)
    assert model.embed([""], "hidden")[0].shape == (0, 128)


def test_embed_gives_every_layer(spelled):
    model = wicexp.load(spelled)
    text = ["He sat on the bank."]
    (layers,) = model.embed(text, "layers")
    assert layers.shape == (3, 6, 128)
    assert np.array_equal(layers[0, :, :64], layers[0, :, 64:])
    assert layers[1] == pytest.approx(model.embed(text, "hidden")[0], abs=1e-6)
    assert layers[2, :-1, :64] == pytest.approx(model.embed(text, "predictor")[0][1:, :64], abs=1e-5)
    assert model.embed(text, "mix")[0] == pytest.approx(layers.mean(0))


def test_training_reads_unknown_words_and_each_distinct_word_once(tiny):
    settings = [*tiny, *SMALL, "data.max_vocab=5"]
    corpus = prepared(*settings)
    data = CorpusDataModule(corpus, batch_size=8)
    data.serve(40, Architecture.of(train_config(settings).model, len(corpus.vocabulary)).spell)
    (item,) = data.training_batches(0, 0)
    spellings = [
        "".join(map(chr, row)).strip("\0\2\3") for group in item.batch.spellings.groups for row in group.tolist()
    ]
    assert len(set(spellings)) == len(spellings) > 30
    assert "<UNK>" not in spellings
    assert (item.vocabulary[item.batch.words] == UNK).float().mean() > 0.5


def test_the_target_cannot_leak(spelled):
    model = wicexp.load(spelled)
    first, second = model.embed([["he", "sat", "on", "it"], ["he", "slept", "on", "it"]], "predictor")
    assert np.array_equal(first[1], second[1])
    assert not np.allclose(first[2], second[2], atol=1e-4)


def test_random_text_cannot_be_predicted(tiny):
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefgh", k=5)) for _ in range(50)]
    Path("noise.txt").write_text("\n\n".join(" ".join(chance.choices(words, k=20)) for _ in range(3000)))
    succeed("train", *tiny, *SMALL, "data.path=noise.txt", "trainer.max_steps=100", "run_dir=run")
    assert 48 < perplexity("run") < 56


def test_ptb_keeps_its_own_tokens_and_splits_and_resumes_bit_for_bit(ptb):
    corpus = prepared(*ptb)
    valid = Path("ptb/ptb.valid.txt").read_text().replace("\n", "<eos>").replace("<unk>", "<UNK>").split()
    assert list(map(corpus.spelling, corpus.valid["ptb"].values)) == valid
    command = ["train", *ptb, "model.objective=separate", "trainer.max_steps=8", "checkpoint.every_n_steps=4"]
    assert run(*command, "run_dir=whole").code == 0
    metrics = results("whole")[0]["metrics"]
    assert metrics["test/tokens"] == len(Path("ptb/ptb.test.txt").read_text().replace("\n", "<eos>").split())
    assert {"valid/perplexity", "test/perplexity", "test/perplexity_forward"} <= metrics.keys()
    shutil.copytree("whole", "run", ignore=shutil.ignore_patterns("model", "results.json", "*8.ckpt"))
    assert "from step 4" in run(*command, "run_dir=run").err
    assert same_weights("run", "whole")
    assert isinstance(wicexp.load("run").encoder.tokenizer, PtbTokenizer)
    assert "ptb.train.txt" in refusal("train", "data=ptb")


@pytest.mark.slow
def test_two_ranks_equal_one_under_sgd(ptb):
    common = [*ptb, "model.dropout=0", "trainer.max_steps=3", "trainer.precision=32", "trainer.accelerator=cpu"]
    succeed("train", *common, "run_dir=one")
    train_on_ranks(2, *common, "data.batch_size=10", "run_dir=two")
    torch.testing.assert_close(weights("two"), weights("one"), atol=1e-3, rtol=0)
