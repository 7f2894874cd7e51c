"""The default model, which picks one of two networks by the text's language."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.made_up import write
from support.running import QUIET, refusal, succeed
from support.sense_tuning import MONEY, MUD, RIVER, WORD

import wicexp
from wicexp.data.datasets import BUNDLED
from wicexp.models import store

GERMAN = "Das Schloss an der Tür ist kaputt.", "Der König wohnt in einem seiner alten Schlösser."
YORUBA = "Mo fẹ́ lọ sí ọjà láti ra oúnjẹ fún àwọn ọmọ mi.", "Àwọn ọmọ náà ń ṣeré ní ọjà lánàá."


@pytest.fixture(scope="session")
def multilingual(tmp_path_factory, small, bert):
    folder = tmp_path_factory.mktemp("multilingual")
    settings = [f"model_dir={bert}", "model.layers=0", "model.languages=[en,de,fr]", "trainer.max_steps=3"]
    settings += ["model.default_grain=fine", "model.fine_state=sense_and_neighbours"]
    succeed("train", "experiment=sense_tune", *small, *settings, f"run_dir={folder}")
    return folder


@pytest.fixture
def opened(tuned, multilingual, monkeypatch):
    """Tiny models take the place of the bundled ones. The list has the name of each that is opened."""
    shutil.copytree(tuned / "model", "bundled/ready")
    shutil.copytree(multilingual / "model", "bundled/ready_multilingual")
    monkeypatch.setattr("wicexp.models.store.locations.BUNDLED", Path("bundled"))
    names = []
    load_encoder = store.load_encoder

    def record(folder, *arguments, **options):
        names.append(folder.name)
        return load_encoder(folder, *arguments, **options)

    monkeypatch.setattr(store, "load_encoder", record)
    return names


def test_the_bundled_models_are_small_and_pinned():
    files = [path for name in ("ready", "ready_multilingual") for path in (BUNDLED / name).iterdir()]
    assert sum(path.stat().st_size for path in files) < 25_000_000
    english, other = (json.loads(path.read_text()) for path in files if path.name == "config.json")
    assert english["base"]["languages"] == ["en"]
    assert {"en", "ar", "de", "fr", "ru", "zh"} < set(other["base"]["languages"])
    for config in (english, other):
        assert len(config["base"]["revision"]) == 40
        assert config["head"]["grains"].keys() == {"coarse", "fine"}


def test_the_default_model_says_what_it_needs(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    assert "with a network" in refusal("compare", "a bank", "the bank", "--word", "bank")


def test_english_opens_only_the_english_model(opened):
    assert "same: false" in succeed("compare", RIVER, MONEY, "--word", WORD).out
    assert wicexp.load().compare(RIVER, MUD, WORD).same
    assert set(opened) == {"ready"}


@pytest.mark.parametrize(
    "command",
    [
        ["compare", *GERMAN, "--word", "Schloss"],
        ["score", "pairs.csv"],
        ["embed", "lines.txt", "-o", "out.npz"],
        ["senses", "Schloss", "lines.txt"],
        ["change", "lines.txt", "lines.txt", "--words", "Schloss"],
        ["compare", RIVER, MUD, "--word", WORD, "--language", "de-AT"],
    ],
    ids=lambda command: command[0],
)
def test_another_language_opens_only_the_multilingual_model(opened, command):
    write("pairs.csv", ["word,sentence1,sentence2", ",".join(["Schloss", *GERMAN])])
    write("lines.txt", [f"{number} {'sehr ' * number}{text}" for text in GERMAN for number in range(10)])
    succeed(*command)
    assert opened == ["ready_multilingual"]


def test_each_row_of_a_mixed_file_gets_the_answer_of_its_own_model(opened):
    rows = [(WORD, RIVER, MUD), ("Schloss", *GERMAN), (WORD, RIVER, MONEY)]
    write("pairs.csv", ["word,sentence1,sentence2", *(",".join(row) for row in rows)])
    scored = [float(row["probability"]) for row in csv.DictReader(succeed("score", "pairs.csv").out.splitlines())]
    english, other = wicexp.load("bundled/ready"), wicexp.load("ready_multilingual")
    alone = [model.compare(a, b, word) for model, (word, a, b) in zip([english, other, english], rows, strict=True)]
    assert scored == pytest.approx([verdict.probability for verdict in alone], abs=1e-4)


def test_each_model_predicts_by_its_own_default_grain(opened):
    model = wicexp.load()
    assert model.compare(RIVER, MUD, WORD) == model.compare(RIVER, MUD, WORD, grain="coarse")
    assert model.compare(*GERMAN, "Schloss") == model.compare(*GERMAN, "Schloss", grain="fine")
    assert model.compare(*GERMAN, "Schloss") != model.compare(*GERMAN, "Schloss", grain="coarse")


def test_vectors_come_from_the_model_of_the_texts_language(opened):
    model = wicexp.load()
    other = wicexp.load("ready_multilingual")
    np.testing.assert_array_equal(model.embed(GERMAN)[0], other.embed(GERMAN)[0])
    np.testing.assert_array_equal(model.embed(GERMAN, check_language=False)[0], other.embed(GERMAN)[0])
    np.testing.assert_array_equal(model.embed_word(GERMAN, "Schloss"), other.embed_word(GERMAN, "Schloss"))
    assert not np.allclose(model.embed([RIVER])[0], other.embed([RIVER])[0])


def test_a_language_that_neither_model_reads_is_refused_before_a_model_is_opened(opened):
    assert "'yo'" in refusal("compare", *YORUBA, "--word", "ọjà")
    assert "'xx'" in refusal("compare", RIVER, MUD, "--word", WORD, "--language", "xx")
    assert "only for English" in refusal("disambiguate", GERMAN[0], "--word", "Schloss")
    assert opened == []


def test_a_task_in_another_language_is_scored_with_the_multilingual_model(opened, made_up):
    succeed("evaluate", "task=dwug", f"data_dir={made_up}", *QUIET, "run_dir=english")
    succeed("evaluate", "task=dwug_de", f"task.path={made_up / 'dwug'}", *QUIET, "run_dir=german")
    assert opened == ["ready", "ready_multilingual"]


def test_the_fine_grain_compares_the_neighbours_too_and_the_coarse_grain_does_not(multilingual):
    model = wicexp.load(multilingual)
    sentences = [RIVER, MONEY]
    for grain, state in [("fine", "sense_and_neighbours"), ("coarse", "sense")]:
        first, second = model.embed_word(sentences, WORD, state=state)
        assert model.compare(*sentences, WORD, grain=grain).score == pytest.approx(first @ second, abs=1e-5)
    assert model.embed_word(sentences, WORD).shape == (2, 16)


@pytest.mark.parametrize("words_before", [0, 3, 14])
def test_a_word_has_the_same_neighbours_alone_and_with_its_whole_sentence(multilingual, words_before):
    model = wicexp.load(multilingual)
    sentence = "a " * words_before + "bank the fell ."
    (of_sentence,) = model.embed([sentence], state="sense_and_neighbours")
    (of_word,) = model.embed_word([sentence], "bank", state="sense_and_neighbours")
    np.testing.assert_allclose(of_word, of_sentence[words_before], atol=1e-5)


def test_search_gives_probabilities_although_the_default_grain_has_another_state(multilingual):
    (hit,) = wicexp.load(multilingual).search(RIVER, [MUD], word=WORD)
    assert 0 < hit.probability < 1
