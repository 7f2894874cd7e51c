"""Fine-tuning an encoder on pairs."""

import csv
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.ranks import train_on_ranks
from support.running import PIECES, QUIET, refusal, results, snapshot, succeed, weights

import wicexp
from wicexp.data.text.uses import Pair, Split, Use
from wicexp.models.finetune.datamodule import FineTuneDataModule
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, read_wic

TUNE = ["experiment=finetune_wic", "task=sample_pairs", "trainer.accelerator=cpu", "trainer.precision=32", *QUIET]
USES = [Use(("the", "bank-fell", "."), 1), Use(("banks",), 0), Use(("a", "x", "fell", "the", "bank"), 4)]


@pytest.fixture(params=["trained", "bert"])
def base(request):
    return request.getfixturevalue(request.param)


def tuned_weights(folder):
    return load_file(next(Path(folder, "model").rglob("model.safetensors")))


@pytest.mark.parametrize("state", ["predictor", "hidden", "layer2"])
def test_the_states_that_are_tuned_are_those_that_are_used(base, state):
    encoder = wicexp.load(base).encoder
    used = encoder.encode_uses(USES, [state])[state]
    assert encoder.tunable().vectors(USES, [state])[state].detach().numpy() == pytest.approx(used, abs=1e-4)


@pytest.mark.slow
def test_tuning_learns_the_pairs_and_gives_a_model_folder_that_stands_alone(base):
    shutil.copytree(base, "base")
    before = snapshot("base")
    arguments = ["train", *TUNE, "model_dir=base", "state=hidden", "optimizer.lr=0.01"]
    succeed(*arguments, "trainer.max_steps=0", "run_dir=untuned")
    result = succeed(*arguments, "trainer.max_epochs=12", "report=true", "run_dir=run")
    assert "Fine-tuned on 180 pairs" in result.out
    assert snapshot("base") == before
    untuned, tuned = (results(name)[1]["metrics"] for name in ("untuned", "run"))
    assert tuned["train/accuracy"] > untuned["train/accuracy"] + 0.1
    shutil.rmtree("base")
    model = wicexp.load(shutil.move("run/model", "moved"))
    same = np.array([verdict.same for verdict in model.score(SAMPLE_PAIRS / "test.data.txt")])
    assert np.mean(same == read_wic(SAMPLE_PAIRS, ["test"])["test"].labels) == tuned["test/accuracy"]
    sentences = ["The bank fell.", "Money is in a bank."]
    there, back = (model.compare(*order, "bank").probability for order in (sentences, sentences[::-1]))
    assert there == pytest.approx(back, abs=1e-6)


def test_a_run_with_dropout_resumes_bit_for_bit(bert):
    config = Path(shutil.copytree(bert, "base"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_dropout_prob": 0.1}))
    arguments = ["train", *TUNE, "model_dir=base", "trainer.max_steps=8", "checkpoint.every_n_steps=4"]
    succeed(*arguments, "run_dir=whole")
    shutil.copytree("whole", "run", ignore=shutil.ignore_patterns("model", "results.json", "*8.ckpt"))
    assert "from step 4" in succeed(*arguments, "run_dir=run").err
    torch.testing.assert_close(tuned_weights("run"), tuned_weights("whole"), atol=0, rtol=0)
    assert "already finished" in succeed(*arguments, "run_dir=run").out


@pytest.mark.slow
def test_two_ranks_equal_one_rank_with_twice_the_batch(trained):
    common = [*TUNE, f"model_dir={trained}", "optimizer.lr=0.001", "trainer.max_steps=3"]
    succeed("train", *common, "data.batch_size=16", "run_dir=one")
    train_on_ranks(2, *common, "data.batch_size=8", "run_dir=two")
    torch.testing.assert_close(weights("two"), weights("one"), atol=1e-4, rtol=0)
    assert max((weights("one")[name] - tensor).abs().max() for name, tensor in weights(trained).items()) > 1e-3
    one, two = (results(name)[0]["metrics"] for name in ("one", "two"))
    assert two["valid/loss"] == pytest.approx(one["valid/loss"], rel=1e-3)


def test_an_encoder_decoder_is_tuned_in_bf16_and_opens_again(bert):
    import transformers

    shutil.copytree(bert, "t5", ignore=shutil.ignore_patterns("config.json", "model.*"))
    config = transformers.T5Config(vocab_size=len(PIECES), d_model=8, d_kv=4, d_ff=8, num_layers=2, num_heads=2)
    transformers.T5Model(config).save_pretrained("t5")
    arguments = ["model_dir=t5", "trainer.precision=bf16", "trainer.max_steps=2", "state=all", "similarity=best"]
    result = succeed("train", *TUNE, *arguments, "run_dir=run")
    assert "folds" not in result.out
    before, after = (wicexp.load(name).embed(["The bank fell."], "hidden")[0] for name in ("t5", "run"))
    assert 0 < np.abs(after - before).max() < 0.1


def write_table(name, split):
    labelled = read_wic(SAMPLE_PAIRS, [split])[split]
    with Path(name).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["word", "sentence1", "sentence2", "start1", "end1", "start2", "end2", "label"])
        for pair, label in zip(labelled.pairs, labelled.labels, strict=True):
            spans = []
            for words, index in pair.uses:
                end = len(" ".join(words[: index + 1]))
                spans += [end - len(words[index]), end]
            writer.writerow([pair.lemma, *(" ".join(use.words) for use in pair.uses), *spans, label])


def test_pairs_that_are_scored_are_never_trained_on(trained):
    arguments = ["train", *TUNE, f"model_dir={trained}", "trainer.max_steps=1"]
    for split in ("train", "dev", "test"):
        write_table(f"{split}.csv", split)
    assert "Every pair of test.csv" in refusal(*arguments, "data.pairs=[test.csv]")
    succeed(*arguments, "task=pairs", "task.path=train.csv", "data.pairs=[dev.csv]", "run_dir=run")
    training, scored = results("run")
    held = scored["metrics"]["dev/n"]
    assert 20 < held < 60
    assert training["params"]["pairs"] == 180 - held + 60
    succeed("evaluate", "model_dir=run", "task=pairs", "task.path=train.csv", *QUIET, "run_dir=again")
    assert results("again")[0]["metrics"]["dev/n"] == held
    assert json.loads(Path("run/model/training.json").read_text())["settings"]["data.pairs"] == ["dev.csv"]


def test_what_cannot_be_tuned_is_refused(trained):
    Path("vectors.txt").write_text("bank 1 2\nthe 3 4\n")
    assert "no network to fine-tune" in refusal("train", *TUNE, "model_dir=vectors.txt")
    assert "Give a higher layer" in refusal("train", *TUNE, f"model_dir={trained}", "state=layer0")
    assert "task.name=imdb" in refusal("train", "experiment=finetune_wic", "task=imdb")
    assert "experiment=finetune_wic" in refusal("train", "model_dir=vectors.txt")
    assert "sweep does not fine-tune" in refusal("sweep", "experiment=finetune_wic")
    assert not Path("runs").exists()


def test_the_digest_of_the_training_pairs_keeps_its_stored_encoding():
    uses = (Use(("a", "bänk"), 1), Use(("bank",), 0))
    split = Split([Pair("bank", "N", uses)], [True])
    text = r"[([[Use(words=('a', 'b\xe4nk'), focus=1), Use(words=('bank',), focus=0)]], [True])]"
    data = FineTuneDataModule({"mine": split}, split, batch_size=1, max_length=50, seed=0)
    assert data.digest == hashlib.sha256(text.encode()).hexdigest()
