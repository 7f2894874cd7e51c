"""The README's examples, as they are written there, on small data and for a few steps."""

import random
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.made_up import write
from support.running import INPUTS, ROOT, TINY, succeed
from support.word_uses import WORD

import wicexp

README = (ROOT / "README.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.S)


def commands(lines):
    """Return the name and the arguments of each line that runs wicexp, directly or through one of its scripts."""
    split_lines = [shlex.split(line, comments=True) for line in lines]
    return [words[1:] for words in split_lines if words and words[0] in ("python", "wicexp")]


def test_the_first_commands_run_with_a_small_model_as_the_default(trained, made_up, monkeypatch):
    monkeypatch.setattr("wicexp.cli.arguments.load", lambda name, **options: wicexp.load(name or trained, **options))
    monkeypatch.setenv("WICEXP_DATA", str(made_up))
    generator = random.Random(0)
    for corpus in ("novels", "wikipedia"):
        contexts = [" ".join(generator.choices(["the", "river", "bank", "sat", "on"], k=6)) for _ in range(12)]
        write(f"{corpus}/text.txt", [f"{context} water." for context in contexts])
    (block,) = blocks("console")
    typed_lines = [line.removeprefix("$ ") for line in block.splitlines() if line.startswith("$ ")]
    compare, disambiguate, change = commands(typed_lines)

    shown_labels = [line.partition(":")[0] for line in block.splitlines() if not line.startswith("$ ")]
    assert [line.partition(":")[0] for line in succeed(*compare).out.splitlines()] == shown_labels
    in_made_up_language = [argument.replace("bank", WORD) for argument in disambiguate]
    assert f"{WORD}%1" in succeed(*in_made_up_language).out
    assert "water" in succeed(*change).out


@pytest.mark.slow
def test_the_examples_of_training_and_scoring_run(corpus_folder, sample_as_wic):
    for name in ("my_corpus", "DATA/wikipedia", "DATA/books"):
        shutil.copytree(corpus_folder, name)
    shutil.copytree("benchmarks/wic", "DATA/wic")
    shutil.copy(INPUTS / "pairs/clean.csv", "pairs.csv")
    (demo,) = re.findall(r"\$\(BIN\)/(python train\.py .*)", (ROOT / "Makefile").read_text())
    readme_commands = commands([demo, *"".join(blocks("sh")).splitlines()])
    assert len(readme_commands) > 6

    small_model = [setting for setting in TINY if setting.startswith("model.")]
    for name, *arguments in readme_commands:
        if name == "train.py":
            arguments += [*small_model, "trainer.max_steps=2"]
        if name.endswith(".py"):
            arguments += ["logger=none", "report=false"]
        assert succeed(name.removesuffix(".py"), *arguments).out
    assert Path("runs/demo/model").is_dir()

    (example,) = blocks("python")
    variables = {}
    exec(example, variables)
    assert variables["verdict"].same == (variables["verdict"].probability > 0.5)
    assert len(variables["first"]) == 6
