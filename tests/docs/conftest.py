"""A working folder with small stand-ins for the models, corpora and benchmarks that the manual names."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest
from support.changed_corpora import MOVED, SAME, STEADY, dated_rows
from support.made_up import LEMMAS, key, write
from support.running import EXAMPLES, QUIET, succeed

from wicexp.data.datasets import BUNDLED

HUB_MODELS = ["FacebookAI/roberta-base", "google-bert/bert-base-uncased", "sentence-transformers/all-MiniLM-L6-v2"]
# A replacement in WordNet must keep the word's length, since its files are indexed by byte.
WORDS_IN_WORDNET = {LEMMAS[0]: "bank", LEMMAS[1]: "ball"}
WORDS_IN_THE_ADDRESSES = {MOVED: "energy", SAME[0]: "power", SAME[1]: "union", SAME[2]: "year", STEADY[0]: "summit"}


def with_real_words(text, replacements):
    for made_up_word, real_word in replacements.items():
        text = text.replace(made_up_word, real_word)
    return text


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory, made_up):
    folder = tmp_path_factory.mktemp("manual") / "data"
    shutil.copytree(made_up, folder)
    for path in folder.rglob("*"):
        if path.is_file():
            path.write_text(with_real_words(path.read_text(), WORDS_IN_WORDNET))
    return folder


@pytest.fixture(scope="session")
def default_models(tmp_path_factory, data_folder, bert):
    """A folder in which one tiny model stands for both default models."""
    folder = tmp_path_factory.mktemp("bundled")
    languages = json.loads((BUNDLED / "ready_multilingual/config.json").read_text())["base"]["languages"]
    settings = [f"model_dir={bert}", f"model.languages={languages}", "model.adapter_rank=2", "model.benchmarks=[]"]
    settings += ["trainer.max_steps=30", "trainer.accelerator=cpu", f"data_dir={data_folder}", "task=none", *QUIET]
    succeed("train", "experiment=sense_tune", *settings, f"run_dir={folder / 'run'}")
    for name in ("ready", "ready_multilingual"):
        shutil.copytree(folder / "run/model", folder / name)
    return folder


@pytest.fixture
def readers_folder(default_models, data_folder, corpus_folder, bert, trained, imdb, my_module, monkeypatch):
    monkeypatch.setattr("wicexp.models.store.locations.BUNDLED", default_models)
    shutil.copytree(data_folder, "data")
    Path("data/imdb").symlink_to(imdb)
    monkeypatch.setenv("WICEXP_DATA", str(Path("data").resolve()))
    for name in HUB_MODELS:  # hf:NAME opens a local folder of that name, if there is one.
        shutil.copytree(bert, name)
    for name in ("my_corpus", "more_text", "wikipedia", "books"):
        shutil.copytree(corpus_folder, name)
    Path("examples").symlink_to(EXAMPLES)
    write("tagged.csv", ["sentence,word,sense", f"the river bank,bank,{key('bank', 0)}", "a cash bank,bank,lender"])
    with Path("sotu.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["year", "speaker", "text"])
        writer.writeheader()
        writer.writerows(row | {"text": with_real_words(row["text"], WORDS_IN_THE_ADDRESSES)} for row in dated_rows())
    yield
    sys.modules.pop("my_idea", None)
