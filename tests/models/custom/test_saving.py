"""A user's own model in a model folder. The modules here are saved as they are built, without training."""

import json
import logging
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
import yaml
from support.running import prepared

import wicexp
from wicexp.components import registry, user_modules
from wicexp.components.component import Component
from wicexp.data.paths import Paths
from wicexp.models import store
from wicexp.models.custom import names
from wicexp.models.custom.saving_plan import SavingPlan
from wicexp.models.custom.starting_model import StartingModel

SOURCE = """
import torch
import wicexp
from pytorch_lightning import LightningModule


class Vectors(wicexp.Encoder):
    def __init__(self, network, vocabulary):
        self.network = network
        self.vocabulary = vocabulary

    def encode(self, words):
        return self.network(torch.tensor(self.vocabulary.encode(words)))


class Mine(LightningModule):
    def __init__(self, corpus, width=4, slope=0.5, activation=None):
        super().__init__()
        self.vocabulary = corpus.vocabulary
        embedding = torch.nn.Embedding(len(corpus.vocabulary), width)
        self.network = torch.nn.Sequential(embedding, activation or torch.nn.LeakyReLU(slope))
        self.output = torch.nn.Linear(width, len(corpus.vocabulary))
        self.output.weight = embedding.weight

    def encoder(self):
        return Vectors(self.network, self.vocabulary)
"""
SAVES_ITSELF = """
class Vectors(wicexp.Encoder):
    def __init__(self, network, vocabulary, number=7):
        self.number = number

    def encode(self, words):
        return torch.full((len(words), 2), self.number)

    def to_folder(self, folder):
        (folder / "number.txt").write_text(str(self.number))
        return {"factor": 3}

    @classmethod
    def from_folder(cls, folder, config, **options):
        return cls(None, None, int((folder / "number.txt").read_text()) * config["factor"])
"""
TANH = {"_target_": "torch.nn.Tanh"}


@pytest.fixture(scope="module")
def corpus(corpus_folder):
    return prepared(f"data.path={corpus_folder}", "data.min_count=1")


@pytest.fixture(autouse=True)
def _with_messages_and_no_earlier_job(my_module, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("wicexp"), "propagate", True)
    monkeypatch.setattr(names, "_handed_over", {})
    caplog.set_level(logging.INFO, "wicexp")
    yield
    user_modules.start_job([])


def write_idea(source=SOURCE, **settings):
    Path("idea/model").mkdir(parents=True, exist_ok=True)
    Path("idea/my_model.py").write_text(dedent(source))
    Path("idea/model/mine.yaml").write_text(yaml.safe_dump({"_target_": "my_model.Mine", **settings}))


def build(corpus, run_name="mine", **arguments):
    """Do what a training run does with a model, but for the training."""
    store.use_config_dir("idea")
    model = Component.of("model", {"_target_": "my_model.Mine", **arguments})
    module = model.build(corpus)
    plan = SavingPlan(run_name, model, corpus)
    plan.announce()
    return plan.encoder_of(module)


def save(encoder):
    """Save it, and forget the user's folder and modules as a new process would."""
    store.save_model(Path("model"), encoder, None)
    user_modules.start_job([])


def vectors(encoder):
    return wicexp.Model(encoder).embed(["The bank raised its rates."])[0]


def reopened(folder="model"):
    return wicexp.load(folder, config_dir="idea").encoder


def edit_entry(**changes):
    path = Path("model/config.json")
    config = json.loads(path.read_text())
    del config["checksums"]
    config["user_model"] |= changes
    path.write_text(json.dumps(config))


def stored_entry():
    return json.loads(Path("model/config.json").read_text())["user_model"]


def test_a_module_is_built_again_with_the_arguments_that_it_was_trained_with(corpus, caplog):
    write_idea(width=4)
    encoder = build(corpus, width=6)
    save(encoder)
    write_idea(SOURCE.replace("slope=0.5", "slope=0.1"), width=9)
    assert np.array_equal(vectors(reopened()), vectors(encoder))
    assert not caplog.text


def test_a_reopened_model_can_be_saved_again(corpus):
    write_idea()
    encoder = build(corpus)
    save(encoder)
    wicexp.load("model", config_dir="idea").save("copy")
    assert np.array_equal(vectors(reopened("copy")), vectors(encoder))


def test_the_folder_has_no_import_path(corpus):
    write_idea(activation=TANH)
    save(build(corpus, activation=TANH))
    for path in Path("model").iterdir():
        assert b"my_model" not in path.read_bytes()
        assert b"torch.nn" not in path.read_bytes()


def test_without_the_config_dir_the_message_says_what_to_add(corpus):
    write_idea()
    save(build(corpus))
    with pytest.raises(wicexp.WicexpError, match=r"Add --config-dir FOLDER, where FOLDER has the file model/mine.yaml"):
        wicexp.load("model")


def test_a_model_that_the_run_renamed_is_stored_under_its_files_name(corpus):
    write_idea()
    Path("idea/model/broken.yaml").write_text("[")
    save(build(corpus, run_name="baseline"))
    assert stored_entry()["name"] == "mine"


def test_a_file_may_take_its_class_from_its_defaults_list(corpus):
    write_idea()
    Path("idea/model/wide.yaml").write_text("# @package _global_\ndefaults: [mine]\nmodel: {width: 8}\n")
    save(build(corpus, run_name="wide", width=8))
    assert stored_entry()["name"] == "wide"
    assert reopened().width("hidden") == 8


def test_a_class_without_a_file_opens_in_the_same_process_and_elsewhere_once_it_is_registered(corpus, caplog):
    write_idea()
    Path("idea/model/mine.yaml").unlink()
    encoder = build(corpus)
    assert 'wicexp.register("models", "Mine", Mine)' in caplog.text
    model_class = sys.modules["my_model"].Mine
    save(encoder)
    assert np.array_equal(vectors(wicexp.load("model").encoder), vectors(encoder))

    names._handed_over.clear()
    with pytest.raises(wicexp.WicexpError, match=r'wicexp\.register\("models", "Mine", '):
        wicexp.load("model")
    wicexp.register("models", "Mine", model_class)
    assert np.array_equal(vectors(wicexp.load("model").encoder), vectors(encoder))


@pytest.mark.parametrize("registration", ["", 'wicexp.register("encoders", "numbers", Vectors)'])
def test_an_encoder_with_to_folder_opens_its_own_files(corpus, monkeypatch, registration):
    write_idea(SOURCE + SAVES_ITSELF + registration)
    save(build(corpus))
    forget_registration(monkeypatch)
    assert not Path("model/model.safetensors").exists()
    wicexp.load("model", config_dir="idea").save("copy")
    forget_registration(monkeypatch)
    assert reopened("copy").number == 7 * 3 * 3


def forget_registration(monkeypatch):
    """Hide the kind that the user's module registers, which a new process has not yet heard of."""
    is_registered = registry.is_registered
    monkeypatch.setattr(registry, "is_registered", lambda group, name: name != "numbers" and is_registered(group, name))


def test_an_argument_with_a_target_comes_from_the_users_file_and_may_not_change(corpus):
    write_idea(activation=TANH)
    encoder = build(corpus, activation=TANH)
    save(encoder)
    assert np.array_equal(vectors(reopened()), vectors(encoder))
    write_idea(activation={"_target_": "torch.nn.ReLU"})
    with pytest.raises(wicexp.WicexpError, match="another value of activation"):
        reopened()


READS_THE_COUNTS = SOURCE.replace("super().__init__()", "super().__init__(); corpus.counts")
COPIES_ITS_NETWORK = "import copy" + SOURCE.replace("Vectors(self.network", "Vectors(copy.deepcopy(self.network)")


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        (SOURCE, {"activation": TANH}, "activation is not plain data"),
        (READS_THE_COUNTS, {}, "only corpus.vocabulary"),
        (COPIES_ITS_NETWORK, {}, "not a copy"),
    ],
    ids=["argument", "corpus", "copied weights"],
)
def test_what_cannot_be_saved_is_said_beforehand_with_the_remedy(corpus, caplog, source, arguments, cause):
    write_idea(source)
    encoder = build(corpus, **arguments)
    assert "No model folder will be saved" in caplog.text
    assert cause in caplog.text
    assert not store.can_save(encoder)


def test_code_that_now_gives_other_vectors_gets_a_warning(corpus, caplog):
    write_idea()
    save(build(corpus))
    write_idea(SOURCE.replace("return self.network(", "return 2 * self.network("))
    reopened()
    assert "gives other vectors than when model was saved" in caplog.text


def test_code_that_no_longer_fits_the_weights_is_refused(corpus):
    write_idea()
    save(build(corpus))
    write_idea(SOURCE.replace("self.output", "self.head"))
    with pytest.raises(wicexp.WicexpError, match=r"do not fit Mine as it is now.*head.weight"):
        reopened()


def test_a_stored_argument_is_never_a_target(corpus):
    write_idea()
    save(build(corpus))
    arguments = {"activation": [{"_target_": "os.mkdir", "path": "made"}]}
    edit_entry(module=stored_entry()["module"] | {"arguments": arguments})
    with pytest.raises(wicexp.WicexpError, match="has a _target_ among the model's arguments"):
        reopened()
    assert not Path("made").exists()


@pytest.mark.parametrize("name", ["../../model/other", "my_model.Mine", "py:my_model.Mine", "bilm"])
def test_a_stored_name_leads_only_to_the_users_model_files(corpus, name):
    write_idea()
    save(build(corpus))
    Path("model/other.yaml").write_text("_target_: my_model.Mine\n")
    edit_entry(name=name)
    with pytest.raises(wicexp.WicexpError, match="Add --config-dir"):
        reopened()
    assert "my_model" not in sys.modules


def test_a_newer_format_of_the_entry_is_named(corpus):
    write_idea()
    save(build(corpus))
    edit_entry(format=2)
    with pytest.raises(wicexp.WicexpError, match="needs a newer wicexp"):
        reopened()


def test_pretraining_continues_only_from_a_whole_module_of_the_same_shape(corpus, trained):
    with pytest.raises(wicexp.WicexpError, match="not the weights of a whole LightningModule"):
        StartingModel(str(trained), Path("run"), Paths.from_environment())
    write_idea()
    save(build(corpus))
    store.use_config_dir("idea")
    start = StartingModel("model", Path("run"), Paths.from_environment())
    with pytest.raises(wicexp.WicexpError, match="do not fit this model"):
        start.copy_weights_to(sys.modules["my_model"].Mine(corpus, width=5))
