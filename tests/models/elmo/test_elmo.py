"""The published ELMo format."""

import hashlib
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from support.elmo_files import options, plain_layers, write_elmo
from support.running import QUIET, refusal, succeed

import wicexp
from wicexp.models.elmo import files as elmo_files
from wicexp.models.elmo.network import Elmo
from wicexp.models.elmo.shapes import published_shape, read_options

WORDS = ["The", "naïve", "日本", "x" * 47 + "é", "U.S.", "bank", "raised", "its", "rates", "a", "."]
PUBLISHED = [(1, 32), (2, 32), (3, 64), (4, 128), (5, 256), (6, 512), (7, 1024)]
VARIANTS = {
    "small": options(128, 1024, PUBLISHED, 1),
    "medium": options(256, 2048, PUBLISHED, 1),
    "original": options(512, 4096, PUBLISHED, 2),
    "tanh, no skips": options(activation="tanh", use_skip_connections=False, cell_clip=1.5, proj_clip=2),
    "no projections": options(64, 64, [(2, 64)], 0, n_layers=3, proj_clip=None),
    "no kernel, no clips": options(8, 24, n_layers=1, cell_clip=None, proj_clip=None),
}


@pytest.fixture
def weights(tmp_path):
    return write_elmo(tmp_path / "elmo", options())


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.slow) if name in ("medium", "original") else name for name in VARIANTS],
)
def test_vectors_are_those_of_the_plain_reference(tmp_path, name):
    path = write_elmo(tmp_path, VARIANTS[name])
    lstm = VARIANTS[name]["lstm"]
    width = lstm["projection_dim"]
    expected, clipped_counts = plain_layers(path, VARIANTS[name], WORDS)
    for option, count in clipped_counts.items():  # Each clip that is set must have been put to the test.
        assert bool(count) == bool(lstm[option])
    model = wicexp.load(path)
    for native in (True, False):
        model.encoder.network.native = native
        vectors = model.embed([["other", "words"] * 8, WORDS, [], ["a"]], "layers")[1]
        np.testing.assert_allclose(vectors, expected[:, 1:-1], atol=1e-4)
    predictor = np.concatenate([expected[-1, :-2, :width], expected[-1, 2:, width:]], 1)
    np.testing.assert_allclose(model.embed([WORDS], "predictor")[0], predictor, atol=1e-4)
    np.testing.assert_allclose(model.embed([WORDS], "hidden")[0], expected[1, 1:-1], atol=1e-4)
    path.unlink()


@pytest.mark.parametrize(("size", "millions"), [("small", 13.6), ("medium", 28.0), ("original", 93.6)])
def test_the_published_sizes_have_their_published_options_and_parameter_counts(size, millions):
    Path("options.json").write_text(json.dumps(VARIANTS[size]))
    assert read_options(Path("options.json")) == published_shape(size)
    with torch.device("meta"):
        network = Elmo(published_shape(size))
    assert sum(weights.numel() for weights in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.1)


def test_the_digest_keeps_its_stored_encoding(weights):
    encoder = wicexp.load(weights).encoder
    shape = (
        "{'character_width': 16, 'characters': 50, 'filters': [(1, 8), (2, 8), (4, 16)], 'activation': 'relu', "
        "'highways': 2, 'width': 64, 'cells': 128, 'layers': 2, 'cell_clip': 3.0, 'projection_clip': 3.0, "
        "'skip_connections': True}"
    )
    numbers = b"".join(tensor.numpy().tobytes() for tensor in encoder.network.state_dict().values())
    assert encoder.digest == hashlib.sha256(shape.encode() + numbers).hexdigest()


def test_the_top_layer_is_tensorflows(real_data):
    model = wicexp.load(real_data / "elmo")
    streams = json.loads((real_data / "elmo/sentences.json").read_text("utf-8"))
    together = model.embed([sentence.split() for stream in streams for sentence in stream], "layer2")
    for number, stream in enumerate(streams):
        with h5py.File(real_data / "elmo" / f"lm_embeddings_{number}.hdf5") as file:
            expected = np.concatenate(list(file["0"]), 1)
        for vectors in (model.embed([stream[0].split()], "layer2")[0], together[number * len(stream)]):
            np.testing.assert_allclose(vectors, expected, atol=1e-4, rtol=0)


def test_a_zip_a_folder_a_download_and_a_model_folder_give_the_same_vectors(weights, monkeypatch):
    expected = wicexp.load(weights).embed([WORDS], "layers")[0]
    wicexp.load(weights).save("saved")
    shutil.copytree(weights.parent, "nlpl")
    Path("nlpl/weights.hdf5").rename("nlpl/model.hdf5")
    shutil.make_archive("144", "zip", "nlpl")
    asked = []

    def download(url, path, checksum):
        asked.append(url.removeprefix(elmo_files.ADDRESS))
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(weights.with_name(url.rpartition("_")[2]), path)

    monkeypatch.setenv("WICEXP_CACHE", "cache")
    assert "offline" in refusal("embed", "elmo:small", weights.with_name("options.json"), "-o", "out.npz")
    monkeypatch.setenv("WICEXP_OFFLINE", "0")
    monkeypatch.setattr("wicexp.io.download.download", download)
    for location in ("144.zip", "nlpl", "elmo:nlpl", "saved", "elmo:small", "elmo:small"):
        np.testing.assert_allclose(wicexp.load(location).embed([WORDS], "layers")[0], expected, atol=1e-4)
    name = "2x1024_128_2048cnn_1xhighway"
    assert asked == [f"/{name}/elmo_{name}_options.json", f"/{name}/elmo_{name}_weights.hdf5"]


def test_each_distinct_word_is_spelled_once(weights, monkeypatch):
    read = []
    word_vectors = Elmo.word_vectors

    def recording(network, words):
        read.extend(words)
        return word_vectors(network, words)

    monkeypatch.setattr(Elmo, "word_vectors", recording)
    model = wicexp.load(weights)
    model.embed([WORDS, WORDS[::-1]])
    model.embed([[*WORDS, "new"]])
    assert len(read) == len(set(read)) == 3 + len(WORDS) + 1


@pytest.mark.slow
def test_a_sweep_on_the_suite_has_the_untrained_baseline(weights, made_up):
    arguments = [f"model_dir={weights}", f"data_dir={made_up}", *QUIET]
    assert "untrained" in succeed("sweep", *arguments, "task=suite", "similarity=cosine", "run_dir=swept").out


def test_sense_tuning_changes_the_lstms_but_not_the_character_cnn(weights, made_up):
    settings = ["model.benchmarks=[]", "model.definitions=0", "trainer.max_steps=2", "task=none", *QUIET]
    succeed("train", "experiment=sense_tune", f"model_dir={weights}", f"data_dir={made_up}", *settings, "run_dir=run")
    (before,) = wicexp.load(weights).embed([WORDS], "layers")
    (after,) = wicexp.load("run").embed([WORDS], "layers")
    assert [np.array_equal(*layer) for layer in zip(before, after, strict=True)] == [True, False, False]
    assert "same: " in succeed("compare", "run", "a bank", "the old bank", "--word", "bank").out


def edit(change):
    def damage(path):
        content = options()
        change(content)
        path.with_name("options.json").write_text(json.dumps(content))

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.with_name("options.json").unlink(), "no options beside it"),
        (lambda path: path.with_name("options.json").write_text('{"lstm": {'), "options.json is cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:-5000]), "weights.hdf5 is cut short"),
        (edit(lambda o: o["lstm"].update(peepholes=True)), "'lstm.peepholes'"),
        (edit(lambda o: o["lstm"].update(dim=256)), "has the shape (128, 512) where those options need (128, 1024)"),
        (edit(lambda o: o["lstm"].update(n_layers=1)), "no place for its RNN_0/RNN/MultiRNNCell/Cell1"),
        (edit(lambda o: o["char_cnn"].update(n_highway=3)), "has no CNN_high_2"),
        (edit(lambda o: o["char_cnn"].update(activation="gelu")), "char_cnn.activation='gelu'"),
        (edit(lambda o: o.pop("char_cnn")), "lacks the option char_cnn"),
        (edit(lambda o: o.update(bidirectional=False)), "bidirectional=False"),
    ],
)
def test_a_faulty_model_gets_one_message(weights, damage, cause):
    damage(weights)
    assert cause in refusal("compare", weights, "a bank", "the bank", "--word", "bank")
