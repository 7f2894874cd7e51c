"""The language modelling task."""

import shutil
from pathlib import Path

import pytest
from support.running import QUIET, prepared, refusal, results, run


def test_lm_task_agrees_with_validation(trained, tiny, corpus_folder):
    corpus = prepared(*tiny)
    held = " ".join(map(corpus.spelling, corpus.valid["text"].values))
    files = [path for path in corpus_folder.iterdir() if " ".join(corpus.tokenizer.words(path.read_text())) in held]
    Path("held").mkdir()
    for path in files:
        shutil.copy(path, "held")
    assert run("evaluate", f"model_dir={trained}", "task=lm", "task.path=held", *QUIET, "run_dir=run").code == 0
    test = results("run")[0]["metrics"]
    valid = results(trained)[0]["metrics"]
    assert test["test/tokens"] == valid["valid/tokens"]
    assert test["test/pseudo_perplexity"] == pytest.approx(valid["valid/pseudo_perplexity"], rel=0.01)
    assert "task.path" in refusal("evaluate", f"model_dir={trained}", "task=lm")
