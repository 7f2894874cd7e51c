"""Continuing to pretrain a biLM on another corpus."""

import json
from pathlib import Path

import pytest
from support.running import QUIET, refusal, results, run, same_weights, snapshot, succeed

import wicexp

TEXT = "".join(f"The water of the Bank number {number % 3} is quagga blue.\n\n" for number in range(400))


@pytest.fixture
def continuation(trained):
    Path("new.txt").write_text("\n\n".join(f"{line} {n}" for n, line in enumerate(TEXT.split("\n\n"))))
    return ["train", f"model_dir={trained}", "data.path=new.txt", "task=none", "trainer.accelerator=cpu", *QUIET]


def perplexity_on(model, corpus):
    return wicexp.evaluate(model, "lm", f"task.path={corpus}", *QUIET).records[0].metrics["test/pseudo_perplexity"]


def test_it_starts_from_the_weights_and_keeps_the_vocabulary_and_the_recipe(continuation, trained):
    before = snapshot(trained)
    result = succeed(*continuation, "trainer.max_steps=0", "run_dir=same")
    assert same_weights("same", trained)
    assert snapshot(trained) == before
    assert Path("same/model/vocab.txt").read_text() == (trained / "model/vocab.txt").read_text()
    encoder = wicexp.load(trained).encoder
    words = encoder.tokenizer.words(Path("new.txt").read_text())
    assert f"covers {sum(map(encoder.knows_token, words)) / len(words):.1%}" in result.out
    settings = json.loads(Path("same/model/training.json").read_text())["settings"]
    assert (settings["model.negatives"], settings["data.batch_size"], settings["model.cells"]) == (40, 8, 128)


def test_it_learns_the_new_corpus_and_resumes_exactly(continuation, trained, interrupt_at):
    command = [*continuation, "trainer.max_steps=12", "model.width=64", "optimizer.lr=0.01"]
    succeed(*command, "run_dir=whole")
    assert perplexity_on("whole", "new.txt") < perplexity_on(trained, "new.txt") / 2
    metrics = results("whole")[0]["metrics"]
    assert metrics["valid/pseudo_perplexity"] < metrics["valid/pseudo_perplexity_before"] / 2
    interrupt_at(5)
    assert run(*command, "run_dir=run").code == 143
    succeed(*command, "run_dir=run")
    assert same_weights("run", "whole")


def test_penn_treebank_is_read_with_the_models_tokeniser_and_its_own_validation_file(trained):
    Path("ptb").mkdir()
    for split, lines in (("train", 90), ("valid", 11)):
        Path(f"ptb/ptb.{split}.txt").write_text(" the <unk> bank is N years-old \n" * lines)
    succeed(
        "train",
        f"model_dir={trained}",
        "data=ptb",
        "data.path=ptb",
        "task=none",
        *QUIET,
        "trainer.precision=32",
        "run_dir=run",
    )
    metrics = results("run")[0]["metrics"]
    assert metrics["valid/pseudo_perplexity_before"] == pytest.approx(
        perplexity_on(trained, "ptb/ptb.valid.txt"), rel=1e-3
    )
    assert metrics["valid/pseudo_perplexity"] == pytest.approx(perplexity_on("run", "ptb/ptb.valid.txt"), rel=1e-3)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("model.width=128", "model.width is 64"),
        ("model=bilm_char", "cannot become"),
        ("data.lowercase=false", "data.lowercase is True"),
        ("model=word2vec", "word2vec cannot"),
    ],
)
def test_what_the_model_has_fixed_cannot_change(continuation, setting, cause):
    assert cause in refusal(*continuation, setting)


def test_a_users_own_model_without_its_name_is_told_what_to_add(my_module, corpus_folder):
    my_module("""
        from pytorch_lightning import LightningModule

        class Table(LightningModule):
            def __init__(self, corpus):
                super().__init__()
                self.vocabulary = corpus.vocabulary
                self.vectors = torch.nn.Embedding(len(corpus.vocabulary), 4)

            def training_step(self, item):
                return self.vectors.weight.square().mean()

            def encoder(self):
                return TableEncoder(self)

        class TableEncoder(wicexp.Encoder):
            def __init__(self, module):
                self.module = module

            def encode(self, words):
                return self.module.vectors(torch.tensor(self.module.vocabulary.encode(words))).detach()
    """)
    Path("idea/model").mkdir(parents=True)
    Path("idea/model/table.yaml").write_text("_target_: mine.Table\n")
    settings = ["data=text", f"data.path={corpus_folder}", "trainer.max_steps=1", "task=none", *QUIET]
    succeed("train", "--config-dir", "idea", "model=table", *settings, "run_dir=first")

    continued = [*settings, "model_dir=first/model", "run_dir=second"]
    message = refusal("train", *continued)
    assert "first/model is a model of your own" in message
    assert "also give its --config-dir and model=NAME" in message
    succeed("train", "--config-dir", "idea", "model=table", *continued)


def test_the_run_folder_cannot_lie_inside_the_model(continuation, trained):
    assert "would change the model" in refusal(*continuation, f"run_dir={trained}/model/inside")
