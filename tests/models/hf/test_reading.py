"""What a transformer is fed, which of its layers is read, and how int8 and the hub can go wrong."""

import json
import logging
import shutil
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from support.running import INPUTS, SENTENCES, refusal, serving, succeed

import wicexp
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, write_json

BANKS = "The bank raised its rates.", "The bank of the river was muddy."


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    """A tiny one, whose tokeniser reads bytes and adds no start token, like the real one."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    folder = tmp_path_factory.mktemp("gpt2")
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "special_tokens": ["<end>"]}
    tokenizer.train_from_iterator(SENTENCES, trainers.BpeTrainer(vocab_size=400, show_progress=False, **options))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>").save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"vocab_size": 400, "n_embd": 16, "n_layer": 6, "n_head": 2, "n_positions": 64, "initializer_range": 0.3}
    transformers.GPT2Model(transformers.GPT2Config(bos_token_id=0, eos_token_id=0, **sizes)).save_pretrained(folder)
    return folder


def test_a_left_to_right_model_gets_a_start_token_and_is_read_at_the_second_copy(gpt2):
    model = wicexp.load(gpt2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(gpt2)
    ids = tokenizer("The bank fell.")["input_ids"]
    (line_end,) = tokenizer("\n")["input_ids"]
    states = model.encoder.network(torch.tensor([[0, *ids, line_end, *ids]])).last_hidden_state[0].detach()
    assert model.embed(["The bank fell."], "hidden")[0][-1] == pytest.approx(states[-1], abs=1e-4)
    assert model.embed(["The bank fell."], "left_to_right")[0][-1] == pytest.approx(states[len(ids)], abs=1e-4)
    assert model.compare(*BANKS, "bank").score < 0.99
    assert np.allclose(*model.embed_word(BANKS, "bank", state="left_to_right"), atol=1e-5)
    longer_than_the_model_reads = " ".join(SENTENCES[:20])
    word_count = len(model.tokenize(longer_than_the_model_reads))
    assert model.embed([longer_than_the_model_reads], "layers")[0].shape == (7, word_count, 16)


def test_a_folder_that_was_fitted_on_a_single_reading_keeps_its_vectors(gpt2):
    wicexp.load(gpt2).save("model")
    assert wicexp.load("model").compare(*BANKS, "bank").score < 0.99
    config = read_json(Path("model/config.json"), 4)
    write_json(Path("model/config.json"), 3, {key: config[key] for key in ("encoder", "name", "revision", "files")})
    model = wicexp.load("model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(gpt2)
    states = model.encoder.network(**tokenizer(BANKS[0], return_tensors="pt")).last_hidden_state[0].detach()
    assert model.embed(BANKS[:1], "hidden")[0][-1] == pytest.approx(states[-1], abs=1e-4)


def test_without_a_fitted_similarity_the_layer_at_two_thirds_of_the_depth_is_read(gpt2):
    model = wicexp.load(gpt2)
    assert np.array_equal(model.embed(BANKS)[0], model.embed(BANKS, "layer4")[0])


def test_old_letters_and_ligatures_are_the_same_letters(gpt2):
    folder = INPUTS / "linguists/pairs"
    old = succeed("score", gpt2, folder / "old_letters.csv")
    clean = succeed("score", gpt2, folder / "old_letters.clean.csv")
    assert old.out == clean.out
    first, second = wicexp.load(gpt2).embed(["A ﬁne cafe\u0301 by the ri\xadver.", "A fine café by the river."])
    assert np.array_equal(first, second)


def test_int8_says_so_where_it_replaces_no_layer(gpt2):
    result = succeed("compare", gpt2, *BANKS, "--word", "bank", "--precision", "int8")
    assert "int8 has no effect" in result.err
    assert wicexp.load(gpt2, precision="int8").encoder.precision == "32"


def test_a_layer_that_int8_would_spoil_stays_in_fp32(bert, monkeypatch, caplog):
    from wicexp.nn import linears

    original = linears._int8_kernel
    made = []

    def spoil_the_third(*arguments):
        product = original(*arguments)
        made.append(product)
        return (lambda rows: -5 * product(rows)) if len(made) == 3 else product

    monkeypatch.setattr(linears, "_int8_kernel", spoil_the_third)
    monkeypatch.setattr(logging.getLogger("wicexp"), "propagate", True)
    with caplog.at_level(logging.INFO, "wicexp"):
        cheap = wicexp.load(bert, precision="int8")
    exact = np.concatenate(wicexp.load(bert).embed(SENTENCES[:20], "hidden"))
    rounded = np.concatenate(cheap.embed(SENTENCES[:20], "hidden"))
    assert 1e-4 < np.linalg.norm(exact - rounded) / np.linalg.norm(exact) < 0.1
    assert "1 of the" in caplog.text
    assert cheap.encoder.precision == "int8"


def test_a_network_that_cannot_run_in_bf16_says_what_to_give(bert, monkeypatch):
    def fail(*arguments, **named):
        raise RuntimeError("expected scalar type Float but found BFloat16")

    monkeypatch.setattr(transformers.BertModel, "forward", fail)
    message = refusal("compare", bert, *BANKS, "--word", "bank", "--precision", "bf16")
    assert "cannot run in bf16. Give precision=32" in message


def test_a_cached_model_in_shards_opens_under_the_hubs_own_offline_switch(bert, monkeypatch):
    repository = Path("hub/models--me--sharded").resolve()
    commit = "a" * 40
    snapshot = repository / "snapshots" / commit
    transformers.AutoModel.from_pretrained(bert).save_pretrained(snapshot, max_shard_size=8000)
    transformers.AutoTokenizer.from_pretrained(bert).save_pretrained(snapshot)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.delenv("WICEXP_OFFLINE")
    assert not (snapshot / "model.safetensors").exists()
    assert wicexp.load("hf:me/sharded").encoder.revision == commit


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (401, "GatedRepo", "it is gated. Accept its terms"),
        (404, "RepoNotFound", "no such model"),
        (404, "RevisionNotFound", "no revision v2"),
        (404, "EntryNotFound", "no config.json"),
    ],
)
def test_the_hubs_refusals_are_told_apart(monkeypatch, status, code, cause):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

        do_GET = do_HEAD

        def log_message(self, *arguments):
            pass

    with serving(Hub) as address:
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", "hub")
        monkeypatch.delenv("WICEXP_OFFLINE")
        with pytest.raises(WicexpError, match=cause):
            wicexp.load("hf:me/model@v2")


def test_elmo_for_many_langs_is_named_as_a_kind_that_is_not_read():
    with zipfile.ZipFile("144.zip", "w") as archive:
        for name in ("encoder.pkl", "token_embedder.pkl", "word.dic"):
            archive.writestr(name, "")
        archive.writestr("config.json", json.dumps({"config_path": "cnn_50_100_512_4096_sample.json"}))
    shutil.unpack_archive("144.zip", "144")
    for location in ("144.zip", "144"):
        assert "ELMoForManyLangs" in refusal("compare", location, *BANKS, "--word", "bank")
