"""Models such as XL-LEXEME, which read a sentence with the target word marked. These are tiny ones of that layout."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from support.running import ON_SAMPLE, SENTENCES, refusal, results, succeed
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

import wicexp
from wicexp.io.files import read_json, write_json

SENTENCE = 'She left the "bank", then the town.'
MAX_LENGTH = 40


@pytest.fixture(scope="module")
def xl_lexeme(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "xl-lexeme"
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    trainer = trainers.BpeTrainer(vocab_size=400, special_tokens=specials, initial_alphabet=list('</>"'))
    tokenizer.train_from_iterator(SENTENCES, trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    names = dict(zip(["cls_token", "pad_token", "sep_token", "unk_token"], specials, strict=True))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.XLMRobertaConfig(vocab_size=402, max_position_embeddings=100, initializer_range=0.3, **sizes)
    transformers.XLMRobertaModel(config).save_pretrained(folder)
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": MAX_LENGTH}))
    set_pooling(folder, pooling_mode_cls_token=False, pooling_mode_mean_tokens=True)
    return folder


def set_pooling(folder, **settings):
    Path(folder, "1_Pooling").mkdir(exist_ok=True)
    Path(folder, "1_Pooling/config.json").write_text(json.dumps(settings))


def last_layer(folder, before, after, max_length=None):
    """Run transformers itself on `before <t> bank </t> after`, cut evenly on both sides to `max_length`."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    left, opening, word, closing, right = map(tokenizer.tokenize, [before, "<t>", "bank", "</t>", after])
    if max_length:
        side = (max_length - 2 - len(opening + word + closing)) // 2
        left, right = left[-side:], right[:side]
    ids = tokenizer.convert_tokens_to_ids(["<s>", *left, *opening, *word, *closing, *right, "</s>"])
    return transformers.AutoModel.from_pretrained(folder)(torch.tensor([ids])).last_hidden_state[0].detach()


def test_the_default_vector_is_the_mean_over_the_marked_sentence(xl_lexeme):
    model = wicexp.load(xl_lexeme)
    expected = last_layer(xl_lexeme, 'She left the "', '", then the town.').mean(0)
    assert model.embed_word([SENTENCE], "bank")[0] == pytest.approx(expected, abs=1e-5)
    row = [token.text for token in model.tokenize(SENTENCE)].index("bank")
    assert model.embed([SENTENCE])[0][row] == pytest.approx(expected, abs=1e-5)
    assert model.embed_word([SENTENCE], "bank", state="layer2")[0] != pytest.approx(expected, abs=0.1)


def test_a_long_sentence_is_cut_around_the_word_to_the_trained_length(xl_lexeme):
    filler = "the light on the water and " * 6
    expected = last_layer(xl_lexeme, filler, f" {filler}so", MAX_LENGTH).mean(0)
    assert wicexp.load(xl_lexeme).embed_word([f"{filler}bank {filler}so"], "bank")[0] == pytest.approx(
        expected, abs=1e-5
    )


def test_a_model_of_another_name_is_known_by_its_added_marks_and_keeps_its_pooling(xl_lexeme):
    shutil.copytree(xl_lexeme, "mine")
    assert "marked" not in wicexp.load("mine").encoder.states
    tokenizer = transformers.AutoTokenizer.from_pretrained("mine")
    tokenizer.add_tokens(["<t>", "</t>"], special_tokens=True)
    tokenizer.save_pretrained("mine")
    set_pooling("mine", pooling_mode="cls")
    expected = last_layer("mine", "The ", " fell.")[0]
    assert wicexp.load("mine").embed_word(["The bank fell."], "bank")[0] == pytest.approx(expected, abs=1e-5)
    set_pooling("mine", pooling_mode_max_tokens=True)
    assert "supports only the mean" in refusal("compare", "mine", "a bank", "the bank", "--word", "bank")


def test_a_plain_transformer_is_not_marked_for_a_word_in_its_folders_name(bert):
    shutil.copytree(bert, "baseline-for-xl-lexeme")
    assert "marked" not in wicexp.load("baseline-for-xl-lexeme").encoder.states


def test_it_is_scored_as_trained_and_its_model_folder_stays_so(xl_lexeme):
    succeed("evaluate", f"model_dir={xl_lexeme}", *ON_SAMPLE, "similarity=cosine", "run_dir=run")
    assert {record["params"]["state"] for record in results("run")} == {"marked"}
    vectors = wicexp.load("run").embed_word([SENTENCE], "bank")
    assert vectors == pytest.approx(wicexp.load(xl_lexeme).embed_word([SENTENCE], "bank"))


def test_a_folder_that_was_saved_without_the_marking_keeps_its_vectors(xl_lexeme):
    model = wicexp.load(xl_lexeme)
    model.save("model")
    config = read_json(Path("model/config.json"), 4)
    write_json(Path("model/config.json"), 3, {key: config[key] for key in ("encoder", "name", "revision", "files")})
    unmarked = model.embed_word([SENTENCE], "bank", state="layer2")
    assert wicexp.load("model").embed_word([SENTENCE], "bank") == pytest.approx(unmarked)


def test_it_is_fine_tuned_in_the_marked_state(xl_lexeme):
    tuning = ["experiment=finetune_wic", "state=marked", "trainer.max_steps=2", "optimizer.lr=0.01"]
    succeed("train", f"model_dir={xl_lexeme}", *tuning, *ON_SAMPLE, "run_dir=run")
    tuned = wicexp.load("run")
    assert tuned.similarity.state == "marked"
    assert tuned.embed_word([SENTENCE], "bank") != pytest.approx(wicexp.load(xl_lexeme).embed_word([SENTENCE], "bank"))
