"""The text classifier on an encoder's layers."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.running import QUIET, refusal, results, run, succeed
from torch.nn import functional

import wicexp
from wicexp.models.bilm.encoder import BiLMEncoder
from wicexp.models.classifier.layer_file import LayerFile
from wicexp.models.classifier.network import ScalarMix, TextCnn

SETTINGS = ["task=imdb", "task.filters=16", "task.batch_size=10", "task.epochs=6", "task.dropout=0.1", *QUIET]


@pytest.fixture(scope="module")
def classified(trained, imdb):
    folder = imdb.parent / "run"
    result = succeed(
        "evaluate", f"model_dir={trained}", *SETTINGS, f"task.path={imdb}", "report=true", f"run_dir={folder}"
    )
    assert "tf-idf" in result.out
    assert " GB in " in result.err
    return folder


def test_the_mix_follows_its_formula():
    mix = ScalarMix(3)
    layers = torch.randn(3, 4, 5)
    mix.load_state_dict({"s": torch.tensor([0.5, -1, 2]), "gamma": torch.tensor(1.7)})
    shares = np.exp([0.5, -1, 2]) / np.exp([0.5, -1, 2]).sum()
    torch.testing.assert_close(mix(layers), 1.7 * sum(float(shares[j]) * layers[j] for j in range(3)))


def test_the_classifier_and_its_gradients_equal_the_plain_version_whatever_the_padding():
    torch.manual_seed(0)
    network = TextCnn(2, 6, [1, 3], 4).double().eval()
    lengths = [9, 4, 1, 0]
    layers = torch.randn(2, 4, 9, 6).double()

    def plain(text):
        words = 3 * network.mix.gamma * functional.normalize(network.mix(text))
        padded = functional.pad(words.T, (2, 3))
        maxima = [convolution(padded)[:, : len(words) + 3].amax(1) for convolution in network.convolutions]
        return network.dense(torch.cat(maxima).relu())

    def gradients(output):
        return torch.autograd.grad(output.square().sum(), network.parameters())

    ours = network(layers, torch.tensor(lengths))
    reference = torch.cat([plain(layers[:, index, :length]) for index, length in enumerate(lengths)])
    torch.testing.assert_close(ours, reference, atol=1e-4, rtol=0)
    torch.testing.assert_close(gradients(ours), gradients(reference), atol=1e-3, rtol=0)


def test_stored_vectors_come_back_within_half_a_step():
    texts = [np.random.default_rng(n).normal(size=(3, n, 8)).astype(np.float32) for n in (5, 0, 2)]
    file = LayerFile(Path("layers"), [5, 0, 2], 3, 8)
    file.write(texts)
    batch, lengths = file.batch(np.array([2, 1, 0]))
    assert file.is_whole
    assert lengths.tolist() == [2, 0, 5]
    assert not batch[:, 1].any()
    assert batch[:, 2].numpy() == pytest.approx(texts[0], abs=float(np.abs(texts[0]).max()) / 253)


def test_it_learns_and_the_saved_classifier_gives_the_reported_answers(classified, imdb):
    (record,) = results(classified)
    assert record["metrics"]["test/n"] == 60
    assert record["metrics"]["test/accuracy"] > 0.85
    saved = wicexp.load(classified).classifier.network.mix
    assert [record["metrics"][f"mix/layer{n}"] for n in range(3)] == pytest.approx(saved.s.softmax(0).tolist())
    paths = sorted(imdb.glob("test/*/*.txt"))
    answers = wicexp.load(classified).classify([path.read_text() for path in paths])
    right = [label == path.parent.name for (label, _), path in zip(answers, paths, strict=True)]
    assert np.mean(right) == record["metrics"]["test/accuracy"]
    assert (classified / "report/imdb-comparisons.csv").exists()


def test_embed_uses_the_learned_mix_and_the_similarity_is_kept(classified, trained):
    model = wicexp.load(classified)
    (record,) = results(classified)
    shares = np.array([record["metrics"][f"mix/layer{n}"] for n in range(3)]) * record["metrics"]["mix/gamma"]
    expected = np.tensordot(shares, model.embed(["The bank."], "layers")[0], 1)
    assert model.embed(["The bank."], "mix")[0] == pytest.approx(expected, abs=1e-5)
    assert np.ptp(shares) > 0.01
    assert model.similarity == wicexp.load(trained).similarity


def test_classify_takes_odd_texts_from_arguments_lines_or_a_table(classified, trained):
    texts = ["", "😀", "x" * 100, "the water . " * 1000, "=bank"]
    Path("texts.txt").write_text("\n".join(texts) + "\n")
    Path("texts.csv").write_text("id,Review\n" + "".join(f"{n},{text}\n" for n, text in enumerate(texts, 1)))
    outputs = [
        succeed("classify", classified, *source).out for source in (texts, ["texts.txt"], ["--file", "texts.csv"])
    ]
    rows = list(csv.DictReader(outputs[0].splitlines()))
    assert len(set(outputs)) == 1
    assert len(rows) == 5
    answers = [(label, f"{probability:.4f}") for label, probability in wicexp.load(classified).classify(texts)]
    assert [(row["label"], row["probability"]) for row in rows] == answers
    assert rows[3]["label"] != rows[4]["label"]
    assert succeed("classify", classified, "=bank").out.endswith(f"1,{rows[4]['label']},{rows[4]['probability']}\n")
    assert "no such file" in refusal("classify", classified, "txets.txt")
    assert "task=imdb" in refusal("classify", trained, "a")


def test_the_encoder_reads_nothing_again_for_more_epochs_or_another_seed(classified, trained, imdb, monkeypatch):
    monkeypatch.setattr(BiLMEncoder, "encode_tokens", None)
    arguments = [f"model_dir={trained}", *SETTINGS, f"task.path={imdb}", "task.test=false", "task.epochs=2", "seed=1"]
    succeed("evaluate", *arguments, "run_dir=run")
    assert "test/n" not in results("run")[0]["metrics"]


def test_a_full_disk_is_refused_before_encoding(trained, imdb, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path, usage=shutil.disk_usage: usage(path)._replace(free=10))
    assert "GB free" in refusal("evaluate", f"model_dir={trained}", *SETTINGS, f"task.path={imdb}", "cache_dir=cache")
    assert not list(Path("cache").rglob("*.layers"))


def test_a_sweep_over_the_classifiers_settings_keeps_them_apart(classified, trained, imdb):
    arguments = [f"model_dir={trained}", *SETTINGS, f"task.path={imdb}", "task.test=false", "task.epochs=1"]
    out = succeed("evaluate", "-m", *arguments, "task.lr=0.01,0.02", "seed=0,1", "run_dir=all").out
    assert out.count("mix, lr=0.01") == out.count("mix, lr=0.02") == out.count("tf-idf") == 1
    assert "±" in out


def test_a_failure_in_scoring_keeps_the_trained_model(tiny, imdb, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path, usage=shutil.disk_usage: usage(path)._replace(free=10))
    assert "GB free" in refusal("train", *tiny, *SETTINGS, f"task.path={imdb}", "trainer.max_steps=1", "run_dir=run")
    assert wicexp.load("run").embed(["bank"])[0].shape == (1, 128)


def classifier_weights(folder):
    return load_file(Path(folder, "model/classifier.safetensors"))


@pytest.mark.parametrize("step", [21, 30], ids=["at the end of an epoch", "within one"])
def test_a_stopped_classifier_resumes_to_the_same_weights(classified, trained, imdb, interrupt_at, step):
    command = ["evaluate", f"model_dir={trained}", *SETTINGS, f"task.path={imdb}", "run_dir=run"]
    interrupt_at(step)
    stopped = run(*command)
    assert stopped.code == 143
    assert f"saved at step {step}." in stopped.err
    assert "repeat the command with run_dir=run\n" in stopped.err
    assert f"from step {step}" in succeed(*command).err
    torch.testing.assert_close(classifier_weights("run"), classifier_weights(classified), atol=0, rtol=0)
    assert results("run") == results(classified)


@pytest.mark.slow
def test_the_classifier_learns_on_two_devices(trained, imdb):
    settings = [*SETTINGS, f"task.path={imdb}", "task.batch_size=5", "trainer.devices=2", "trainer.accelerator=cpu"]
    results_of_two = wicexp.evaluate(trained, *settings, run_dir="run")
    assert results_of_two.records[0].metrics["test/accuracy"] > 0.85
    steps = [torch.load(path, weights_only=True)["global_step"] for path in Path("run/checkpoints").rglob("*.ckpt")]
    assert steps
    assert all(step % (216 // 10) == 0 for step in steps)


def test_an_encoder_without_layers_gets_a_classifier(imdb):
    class Water(wicexp.Encoder):
        def encode(self, words):
            return [[word == "water", word == "bank", 1] for word in words]

    scored = wicexp.evaluate(Water(), *SETTINGS, f"task.path={imdb}")
    assert scored.records[0].metrics["test/accuracy"] > 0.85
    assert scored.model.classify(["water water"])[0][0] == "pos"
