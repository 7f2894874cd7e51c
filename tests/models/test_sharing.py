"""Uploading a model folder and opening it by name, against a stand-in for the Hub on loopback."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from huggingface_hub import constants
from support.hub_server import TOKEN, Repository, hub_handler
from support.running import ON_SAMPLE, refusal, results, serving, succeed

import wicexp

BANKS = "The bank raised its rates.", "The bank of the river was muddy."


@pytest.fixture
def hub(monkeypatch):
    repositories = {}
    requests = []
    with serving(hub_handler(repositories, requests)) as address:
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub_cache").resolve()))
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("WICEXP_CACHE", str(Path("cache").resolve()))
        monkeypatch.delenv("WICEXP_OFFLINE")
        yield SimpleNamespace(repositories=repositories, requests=requests)


def test_a_pushed_model_is_private_and_gives_the_same_answers_by_name(hub, trained):
    assert "opens as hf:me/model" in succeed("push", trained, "me/model").out
    assert hub.repositories["me/model"].is_private
    expected = succeed("compare", trained, *BANKS, "--word", "bank").out
    assert "probability" in expected
    assert succeed("compare", "hf:me/model", *BANKS, "--word", "bank").out == expected


def test_jobs_score_it_and_train_on_from_it(hub, trained, tiny):
    wicexp.load(trained).push_to_hub("me/model")
    for run_dir, model in [("by_name", "hf:me/model"), ("local", trained)]:
        succeed("evaluate", f"model_dir={model}", *ON_SAMPLE, "similarity=cosine", f"run_dir={run_dir}")
    assert results("by_name")[0]["metrics"]["test/accuracy"] == results("local")[0]["metrics"]["test/accuracy"]
    assert wicexp.load("by_name").training().id == wicexp.load(trained).training().id
    continued = succeed("train", *tiny, "model_dir=hf:me/model", "trainer.max_steps=1", "trainer.limit_val_batches=0")
    assert "The vocabulary of hf:me/model covers" in continued.err


def test_a_transformer_with_local_weights_travels_whole(hub, bert):
    model = wicexp.load(bert)
    model.push_to_hub("me/bert", private=False)
    assert not hub.repositories["me/bert"].is_private
    assert wicexp.load("hf:me/bert").compare(*BANKS, "bank").score == model.compare(*BANKS, "bank").score


def test_an_offline_run_opens_the_cached_copy_without_a_request(hub, trained):
    succeed("push", trained, "me/model")
    job = ["evaluate", "model_dir=hf:me/model", *ON_SAMPLE, "similarity=cosine", "offline=true"]
    hub.requests.clear()
    assert "this run is offline" in refusal(*job)
    assert not hub.requests
    wicexp.load("hf:me/model")
    hub.requests.clear()
    succeed(*job)
    assert not hub.requests


def test_a_second_push_leaves_no_stale_file_and_the_first_opens_by_its_commit(hub, trained):
    model = wicexp.load(trained)
    model.push_to_hub("me/model")
    repository = hub.repositories["me/model"]
    first_commit = repository.head
    repository.commit(repository.files | {"LICENSE": b"mine"})
    assert wicexp.load("hf:me/model").similarity

    model.similarity = None
    model.push_to_hub("me/model")
    assert wicexp.load("hf:me/model").similarity is None
    assert b"raw cosine" in repository.files["README.md"]
    assert repository.files["LICENSE"] == b"mine"
    assert wicexp.load(f"hf:me/model@{first_commit}").similarity


def test_an_edited_card_stays(hub, trained):
    succeed("push", trained, "me/model")
    repository = hub.repositories["me/model"]
    edited = repository.files["README.md"].replace(b"This is a model", b"This is my model")
    repository.commit(repository.files | {"README.md": edited})
    assert "stays as it is" in succeed("push", trained, "me/model").err
    assert repository.files["README.md"] == edited


def test_no_path_or_secret_is_uploaded_and_the_card_keeps_text_as_text(hub, trained):
    model = wicexp.load(trained)
    settings = {
        "model_dir": "/home/ada/runs/first/model",
        "model.tagged": ["hf:../home/ada/m", "file:///home/ada/x", "py:/home/ada/x.py:f"],
        "teacher": "hf:me/teacher",
        "data.pairs": ["wic", "/home/ada/pairs.csv"],
        "data.name": "<img src=x>|notes",
        "callbacks.notify.api_key": "hunter2",
    }
    model.provenance = replace(model.training(), settings=settings)
    model.push_to_hub("me/model")
    files = hub.repositories["me/model"].files
    for private_text in (b"/home/ada", b"hunter2", str(trained).encode()):
        assert not any(private_text in content for content in files.values())
    uploaded = wicexp.load("hf:me/model").training().settings
    assert (uploaded["teacher"], uploaded["data.pairs"]) == ("hf:me/teacher", ["wic", "pairs.csv"])
    assert uploaded["model_dir"] == "first"
    card = files["README.md"].decode()
    assert r"| Data | \<img src=x\>\|notes |" in card
    assert yaml.safe_load(card.split("---")[1])["library_name"] == "wicexp"


@pytest.mark.parametrize(
    ("existing", "cause"),
    [
        (Repository(is_private=False).commit({}), "me/model is public"),
        (Repository(is_private=True).commit({"config.json": b'{"model_type": "bert"}'}), "wicexp did not write"),
        (Repository(is_private=True).commit({"vocab.txt": b"mine"}), "vocab.txt that wicexp did not write"),
    ],
)
def test_a_public_repository_or_another_kind_of_model_is_not_overwritten(hub, trained, existing, cause):
    hub.repositories["me/model"] = existing
    assert cause in refusal("push", trained, "me/model")
    assert len(existing.commits) == 1


def test_a_wrong_name_token_or_mode_is_one_message(hub, trained, monkeypatch):
    assert "as in me/my-model" in refusal("push", trained, "my model")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert "hf auth login" in refusal("push", trained, "me/model")
    monkeypatch.setenv("WICEXP_OFFLINE", "1")
    assert "WICEXP_OFFLINE" in refusal("push", trained, "me/model")
    assert not hub.repositories


def test_a_damaged_upload_is_refused(hub, trained):
    succeed("push", trained, "me/model")
    repository = hub.repositories["me/model"]
    repository.commit(repository.files | {"model.safetensors": repository.files["model.safetensors"][:-4] + b"0000"})
    assert "damaged" in refusal("compare", "hf:me/model", *BANKS, "--word", "bank")
