"""The transformer encoder, on tiny networks with random weights."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
import transformers
from support.running import INPUTS, ON_SAMPLE, PIECES, QUIET, SENTENCES, refusal, results, succeed

import wicexp
from wicexp.data.text.uses import Use


class Direct(NamedTuple):
    states: np.ndarray
    probabilities: np.ndarray


def run_directly(folder, text):
    """Give what transformers itself computes: (layers, subwords, width) states, and each position's probabilities."""
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    with torch.no_grad():
        outputs = transformers.AutoModelForMaskedLM.from_pretrained(folder)(**inputs, output_hidden_states=True)
    return Direct(torch.cat(outputs.hidden_states).numpy(), outputs.logits[0].softmax(1).numpy())


def test_states_are_the_models_own_pooled_over_subwords(bert):
    subword_states = run_directly(bert, "The banks fell.").states  # [CLS] the bank ##s fell . [SEP]
    layers, _, empty = wicexp.load(bert).embed(["The banks fell.", SENTENCES[0], ""], "layers")
    assert layers.shape == (3, 4, 16)
    assert empty.shape == (3, 0, 16)
    assert layers[:, 1] == pytest.approx(subword_states[:, 2:4].mean(1), abs=1e-4)
    assert layers[:, 3] == pytest.approx(subword_states[:, 5], abs=1e-4)


def test_the_predictor_state_and_the_substitutes_are_those_at_one_mask_token(bert):
    model = wicexp.load(bert)
    masked = run_directly(bert, "The [MASK] fell.")
    assert model.embed(["The banks fell."], "predictor")[0][1] == pytest.approx(masked.states[-1, 2], abs=1e-4)
    word, probability = model.substitutes("The banks fell.", "bank")[0]
    assert probability == pytest.approx(masked.probabilities[2, PIECES.index(word)], abs=1e-5)


def test_a_text_longer_than_the_model_reads_gets_windows(bert):
    model = wicexp.load(f"hf:{bert}")
    words = ["the", "banks", "fell", "x" * 60] * 30
    for state in ("hidden", "predictor"):
        (vectors,) = model.embed([words], state)
        assert vectors.shape == (120, 16)
        assert np.isfinite(vectors).all()

    changed_nearby = [*words[:100], "bank", *words[101:]]
    changed_far_away = [*words[:4], "bank", *words[5:]]
    uses = [Use(tuple(sentence), 101) for sentence in (words, changed_nearby, changed_far_away)]
    original, nearby, far_away = model.encoder.encode_uses(uses, ["hidden"])["hidden"]
    assert not np.allclose(original, nearby, atol=1e-4)
    assert np.allclose(original, far_away, atol=1e-5)


def test_a_users_text_is_never_a_special_token(bert):
    (vectors,) = wicexp.load(bert).embed([["the", "[MASK]"]], "hidden")
    at_the_real_mask = run_directly(bert, "the [MASK]").states[-1, 2]
    spelt_out = run_directly(bert, "the [ mask ]").states[-1, 2:-1].mean(0)
    assert not np.allclose(vectors[1], at_the_real_mask, atol=1e-3)
    assert vectors[1] == pytest.approx(spelt_out, abs=1e-4)


def test_a_word_is_known_unless_it_has_an_unknown_subword(bert):
    encoder = wicexp.load(bert).encoder
    assert encoder.knows("banks")
    assert not encoder.knows("😀")


def test_a_sweep_scores_every_layer_and_its_model_folder_stands_alone(bert):
    shutil.copytree(bert, "local")
    assert "untrained" in succeed("sweep", "model_dir=local", "similarity=cosine", *ON_SAMPLE, "run_dir=run").out
    assert [row["params"]["state"] for row in results("run")] == ["predictor", "hidden", "layer1"]
    shutil.rmtree("local")

    saved = wicexp.load("run")
    sentences = ["The bank fell.", "A bank."]
    first, second = wicexp.load(bert).embed_word(sentences, "bank", state=saved.similarity.state)
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    assert saved.compare(*sentences, "bank").score == pytest.approx(cosine, abs=1e-4)
    assert "layer0, layer2" in refusal("evaluate", "model_dir=run", "state=layer7", *ON_SAMPLE)


def test_a_hub_model_is_saved_as_its_name_and_revision(bert, monkeypatch):
    commit = "a1" * 20
    repository = Path("hub/models--someone--tiny")
    shutil.copytree(bert, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").resolve()))
    succeed("evaluate", "model_dir=hf:someone/tiny", "state=layer1", "similarity=dot", *ON_SAMPLE, "run_dir=run")
    config = json.loads(Path("run/model/config.json").read_text())
    assert (config["name"], config["revision"]) == ("someone/tiny", commit)
    (repository / "refs/main").write_text("b2" * 20)
    expected = run_directly(bert, "bank").states[1, 1:2]
    assert wicexp.load("run").embed(["bank"], "layer1")[0] == pytest.approx(expected, abs=1e-4)
    assert "offline" in refusal("evaluate", "model_dir=hf:someone/absent")


def test_the_lm_task_masks_each_subword(bert):
    Path("text.txt").write_text("the bank")
    succeed("evaluate", f"model_dir={bert}", "task=lm", "task.path=text.txt", *QUIET, "run_dir=run")
    first = run_directly(bert, "[MASK] bank").probabilities[1, PIECES.index("the")]
    second = run_directly(bert, "the [MASK]").probabilities[2, PIECES.index("bank")]
    expected = (first * second) ** -0.5
    assert results("run")[0]["metrics"]["test/pseudo_perplexity"] == pytest.approx(expected, rel=1e-4)


def save_with_byte_level_tokenizer(folder, network):
    """Such a tokeniser splits a word differently when a space stands before it."""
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
    tokenizer = save_with_byte_level_tokenizer("local", network)
    lines = [
        "The so-called  (bank) isn’t here…",
        "Bank: “it's” 5%.",
        *(INPUTS / "corpus/spacing.txt").read_text("utf-8").splitlines(),
    ]
    Path("lines.txt").write_text("\n".join(lines), "utf-8")
    state = "left_to_right" if kind == "opt" else "hidden"
    succeed("embed", "local", "lines.txt", "-o", "out.npz", "--state", state)
    model = wicexp.load("local")
    for line, embedded in zip(lines, np.load("out.npz").values(), strict=True):
        inputs = tokenizer(line, return_offsets_mapping=True, return_tensors="pt")
        states = network(input_ids=inputs["input_ids"]).last_hidden_state[0].detach()
        starts, ends = inputs["offset_mapping"][0].T
        tokens = model.tokenize(line)
        expected = np.stack([states[(starts < token.end) & (ends > token.start)].mean(0) for token in tokens])
        uses = [wicexp.find_use(line, None, (token.start, token.end)) for token in tokens]
        assert embedded == pytest.approx(expected, abs=1e-4)
        assert model.encoder.encode_uses(uses, [state])[state] == pytest.approx(expected, abs=1e-4)
