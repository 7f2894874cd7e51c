"""The transformer encoder, on tiny networks with random weights."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.running import INPUTS, ON_SAMPLE, PIECES, QUIET, SENTENCES, refusal, results, run

import wicexp
from wicexp.data.text.uses import Use

transformers = pytest.importorskip("transformers")


def direct(folder, text):
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    with torch.no_grad():
        outputs = transformers.AutoModelForMaskedLM.from_pretrained(folder)(**inputs, output_hidden_states=True)
    return torch.cat(outputs.hidden_states).numpy(), outputs.logits[0].softmax(1).numpy()


def test_states_are_the_models_own_pooled_over_pieces(bert):
    model, (whole, _), (masked, chances) = (
        wicexp.load(bert),
        direct(bert, "The banks fell."),
        direct(bert, "The [MASK] fell."),
    )
    layers, _, empty = model.embed(["The banks fell.", SENTENCES[0], ""], "layers")
    assert layers.shape == (3, 4, 16) and empty.shape == (3, 0, 16)
    assert layers[:, 1] == pytest.approx(whole[:, 2:4].mean(1), abs=1e-4) and layers[:, 3] == pytest.approx(
        whole[:, 5], abs=1e-4
    )
    assert model.embed(["The banks fell."], "predictor")[0][1] == pytest.approx(masked[-1, 2], abs=1e-4)
    word, chance = model.substitutes("The banks fell.", "bank")[0]
    assert chance == pytest.approx(chances[2, PIECES.index(word)], abs=1e-5)


def test_a_text_longer_than_the_model_reads_gets_windows(bert):
    model, words = wicexp.load(f"hf:{bert}"), ["the", "banks", "fell", "x" * 60] * 30
    for state in ("hidden", "predictor"):
        (vectors,) = model.embed([words], state)
        assert vectors.shape == (120, 16) and np.isfinite(vectors).all()
    near, far = ([*words[:at], "bank", *words[at + 1 :]] for at in (100, 4))
    rows = model.encoder.encode_uses([Use(tuple(sentence), 101) for sentence in (words, near, far)], ["hidden"])[
        "hidden"
    ]
    assert not np.allclose(rows[0], rows[1], atol=1e-4) and np.allclose(rows[0], rows[2], atol=1e-5)


def test_a_users_text_is_never_a_special_token(bert):
    model = wicexp.load(bert)
    assert not np.allclose(
        model.embed([["the", "[MASK]"]], "hidden")[0][1], model.embed([["the", "bank"]])[0][1], atol=1e-3
    )
    assert model.encoder.knows("banks") and not model.encoder.knows("😀")


def test_a_sweep_scores_every_layer_and_its_model_folder_stands_alone(bert):
    shutil.copytree(bert, "local")
    result = run("sweep", "model_dir=local", "similarity=cosine", *ON_SAMPLE, "run_dir=run")
    assert result.code == 0 and "untrained" in result.out
    assert [row["params"]["state"] for row in results("run")] == ["predictor", "hidden", "layer1"]
    shutil.rmtree("local")
    assert 0 < wicexp.load("run").compare("The bank fell.", "A bank.", "bank").probability < 1
    assert "layer0, layer2" in refusal("evaluate", "model_dir=run", "state=layer7", *ON_SAMPLE)


def test_a_hub_model_is_saved_as_its_name_and_revision(bert, monkeypatch):
    commit, repository = "a1" * 20, Path("hub/models--someone--tiny")
    shutil.copytree(bert, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").resolve()))
    assert (
        run("evaluate", "model_dir=hf:someone/tiny", "state=layer1", "similarity=dot", *ON_SAMPLE, "run_dir=run").code
        == 0
    )
    config = json.loads(Path("run/model/config.json").read_text())
    assert (config["name"], config["revision"]) == ("someone/tiny", commit)
    (repository / "refs/main").write_text("b2" * 20)
    assert wicexp.load("run").embed(["bank"], "layer1")[0] == pytest.approx(direct(bert, "bank")[0][1, 1:2], abs=1e-4)
    assert "offline" in refusal("evaluate", "model_dir=hf:someone/absent")


def test_the_lm_task_masks_each_piece(bert):
    Path("text.txt").write_text("the bank")
    assert run("evaluate", f"model_dir={bert}", "task=lm", "task.path=text.txt", *QUIET, "run_dir=run").code == 0
    chances = direct(bert, "[MASK] bank")[1][1, 8] * direct(bert, "the [MASK]")[1][2, 9]
    assert results("run")[0]["metrics"]["test/pseudo_perplexity"] == pytest.approx(chances**-0.5, rel=1e-4)


def byte_level(folder, network):
    """Such a tokeniser cuts a word by whether a space stands before it."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        SENTENCES, trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, show_progress=False)
    )
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    network.save_pretrained(folder)
    return transformers.AutoTokenizer.from_pretrained(folder)


SIZES = {"vocab_size": 400, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "pad_token_id": 0}
NETWORKS = {
    "roberta": lambda: transformers.RobertaModel(transformers.RobertaConfig(intermediate_size=8, **SIZES)),
    "t5": lambda: transformers.T5EncoderModel(transformers.T5Config(d_ff=8, **SIZES)),
    "opt": lambda: transformers.OPTModel(transformers.OPTConfig(ffn_dim=8, word_embed_proj_dim=8, **SIZES)),
}


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_word_has_the_vector_that_transformers_gives_for_the_raw_sentence(kind):
    network = NETWORKS[kind]().eval()
    tokenizer = byte_level("local", network)
    lines = [
        "The so-called  (bank) isn’t here…",
        "Bank: “it's” 5%.",
        *(INPUTS / "corpus/spacing.txt").read_text("utf-8").splitlines(),
    ]
    Path("lines.txt").write_text("\n".join(lines), "utf-8")
    state = "left_to_right" if kind == "opt" else "hidden"
    assert run("embed", "local", "lines.txt", "-o", "out.npz", "--state", state).code == 0
    model = wicexp.load("local")
    for line, embedded in zip(lines, np.load("out.npz").values(), strict=True):
        inputs = tokenizer(line, return_offsets_mapping=True, return_tensors="pt")
        states = network(input_ids=inputs["input_ids"]).last_hidden_state[0].detach()
        starts, ends = inputs["offset_mapping"][0].T
        tokens = model.tokenize(line)
        expected = np.stack([states[(starts < token.end) & (ends > token.start)].mean(0) for token in tokens])
        uses = [wicexp.find_use(line, None, token[1:]) for token in tokens]
        assert embedded == pytest.approx(expected, abs=1e-4)
        assert model.encoder.encode_uses(uses, [state])[state] == pytest.approx(expected, abs=1e-4)


def test_bf16_halves_the_weights_and_has_vectors_of_its_own_in_the_cache(bert):
    exact, halved = wicexp.load(bert), wicexp.load(bert, precision="bf16")
    assert halved.encoder.network.dtype == torch.bfloat16 and halved.encoder.digest != exact.encoder.digest
    assert halved.embed(["The bank fell."], "hidden")[0] == pytest.approx(
        exact.embed(["The bank fell."], "hidden")[0], abs=0.2
    )
