"""The masked Transformer in examples/, from training to a leaderboard."""

import ast
import sys
from pathlib import Path

import pytest
import torch
from support.running import (
    EXAMPLES,
    QUIET,
    refusal,
    results,
    run,
    same_weights,
    spawn,
    succeed,
    table,
    weights,
)

import wicexp
from wicexp.components import user_modules

FOLDER = EXAMPLES / "transformer"
CONFIG_DIR = ["--config-dir", FOLDER]
SCORE = ["task=sample_pairs", "state=hidden", "similarity=cosine", *QUIET]
ON_CPU = ["trainer.accelerator=cpu", "trainer.precision=32"]


@pytest.fixture(autouse=True)
def _forget_the_example():
    yield
    user_modules.start_job([])


@pytest.fixture(scope="module")
def text(corpus_folder):
    return ["data=text", f"data.path={corpus_folder}", "data.min_count=1", "data.batch_size=8", *ON_CPU]


@pytest.fixture(scope="module")
def training(text):
    return ["train", *CONFIG_DIR, "model=transformer", "model.width=16", *text, "trainer.max_steps=8"]


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory, training):
    folder = tmp_path_factory.mktemp("transformer")
    succeed(*training, *SCORE, f"run_dir={folder}")
    return folder


def pair_metrics(folder):
    (record,) = [record for record in results(folder) if record["task"] == "sample_pairs"]
    return record["metrics"]


def changed_weights(first_run, second_run):
    first = weights(first_run)
    second = weights(second_run)
    return {name for name in first if not torch.equal(first[name], second[name])}


def test_it_is_short_and_uses_only_public_names():
    source = (FOLDER / "masked_transformer.py").read_text()
    assert len(source.splitlines()) < 80
    assert "from wicexp" not in source
    attributes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)]
    names = {node.attr for node in attributes if ast.unparse(node.value) == "wicexp"}
    assert "TorchEncoder" in names
    assert names <= set(wicexp.__all__)


def test_it_resumes_exactly(training, pretrained, interrupt_at):
    command = [*training, "task=none", *QUIET, "run_dir=run"]
    interrupt_at(3)
    assert run(*command).code != 0
    assert "from step 3" in succeed(*command).err
    assert same_weights("run", pretrained)


@pytest.mark.slow
def test_it_reloads_in_a_new_process(pretrained):
    command = [
        sys.executable,
        "-m",
        "wicexp",
        "evaluate",
        *CONFIG_DIR,
        f"model_dir={pretrained}",
        *SCORE,
        "run_dir=run",
    ]
    spawn(command)
    assert pair_metrics("run") == pair_metrics(pretrained)
    assert "already finished" in succeed(*command[3:]).out


def test_a_command_that_uses_a_model_takes_the_config_dir(pretrained):
    command = ["compare", pretrained, "The bank fell.", "A river bank.", "--word", "bank"]
    user_modules.start_job([])
    assert "model/transformer.yaml" in refusal(*command)
    assert "same: " in succeed(*command, *CONFIG_DIR).out


def test_pretraining_continues_from_its_model_folder(training, pretrained):
    succeed(*training, f"model_dir={pretrained}", "model.lr=1e-9", "seed=5", "task=none", *QUIET, "run_dir=run")
    for name, tensor in weights("run").items():
        assert torch.allclose(tensor, weights(pretrained)[name], atol=1e-6)


def test_it_is_fine_tuned_and_reloads(pretrained):
    tuning = ["experiment=finetune_wic", "trainer.max_steps=3", "optimizer.lr=0.01", *ON_CPU]
    succeed("train", *CONFIG_DIR, f"model_dir={pretrained}", *tuning, *SCORE, "run_dir=tuned")
    changed = changed_weights(pretrained, "tuned")
    assert "network.layers.0.linear1.weight" in changed
    assert "network.words.weight" not in changed

    succeed("evaluate", *CONFIG_DIR, "model_dir=tuned", *SCORE, "run_dir=again")
    assert pair_metrics("again")["test/accuracy"] == pair_metrics("tuned")["test/accuracy"]


def test_its_top_layer_is_sense_tuned_and_reloads(pretrained, made_up):
    sizes = ["model.layers=1", "model.width=8", "model.hidden=8", "model.definitions=0", "model.benchmarks=[]"]
    tuning = ["experiment=sense_tune", *sizes, f"data_dir={made_up}", "trainer.max_steps=3", *ON_CPU]
    tuned = wicexp.train(*tuning, "task=none", *QUIET, model_dir=pretrained, config_dir=FOLDER, run_dir="tuned")
    changed = changed_weights(pretrained, "tuned")
    assert changed
    assert all(name.startswith("network.layers.1.") for name in changed)

    expected = tuned.model.embed(["The bank fell."], "sense")[0]
    user_modules.start_job([])
    reloaded = wicexp.load("tuned", config_dir=FOLDER)
    assert reloaded.embed(["The bank fell."], "sense")[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.long
def test_it_reads_the_same_tokens_as_the_bilm_and_shares_its_leaderboard(text, made_up):
    grid = ["model=bilm_joint_small,transformer", "seed=0,1", "model.width=16", "trainer.max_tokens=2000"]
    scoring = ["task=[sample_pairs,usim]", f"data_dir={made_up}", "state=hidden", "similarity=cosine", "logger=none"]
    succeed("train", "-m", *CONFIG_DIR, *grid, *text, *scoring, "run_dir=grid")
    tokens = [results(Path("grid", str(job)))[0]["metrics"]["train/tokens"] for job in range(4)]
    assert tokens[:2] == tokens[2:]
    assert min(tokens) >= 2000

    leaderboard = table("grid/report/leaderboard.csv")
    assert {"bilm_joint_small", "transformer"} <= {row["model"].split()[0] for row in leaderboard}
    comparisons = table("grid/report/sample_pairs-comparisons.csv")
    assert any("transformer" in row["A"] + row["B"] and "bilm" in row["A"] + row["B"] for row in comparisons)
