"""Grids of runs, and what a repeated one does again."""

import json
import shutil
from pathlib import Path

import pytest
from support.running import ON_SAMPLE, refusal, results, run, snapshot

from wicexp.tasks.pairs.scoring import PairScorer


def test_a_grid_encodes_each_split_once_and_ends_with_one_table(trained, encodings):
    grid = ["state=hidden,predictor", "similarity=cosine,weighted", "C=0.2,2"]
    result = run("evaluate", "-m", f"model_dir={trained}", *grid, *ON_SAMPLE, "run_dir=all")
    assert result.code == 0 and len(encodings) == 3
    assert result.out.count("accuracy in %") == 1 and result.out.count(" cosine ") == 2
    assert result.out.count(" weighted ") == 4 and result.out.count("  *  ") == 1
    shutil.copytree(trained / "model", "moved")
    assert run("evaluate", "model_dir=moved", *ON_SAMPLE, "run_dir=again").code == 0
    assert len(encodings) == 3 and results("again") == results(trained)[1:]


def test_a_widened_sweep_runs_only_what_is_missing(trained):
    command = ["evaluate", "-m", f"model_dir={trained}", "state=hidden,predictor", *ON_SAMPLE, "run_dir=all"]
    run(*command, "similarity=dot")
    before = snapshot("all/0") | snapshot("all/1")
    result = run(*command, "similarity=cosine,dot")
    assert result.code == 0 and snapshot("all/0") | snapshot("all/1") == before
    cells = [tuple(results(f"all/{job}")[0]["params"].values())[:2] for job in range(4)]
    assert cells == [("hidden", "dot"), ("predictor", "dot"), ("hidden", "cosine"), ("predictor", "cosine")]


def test_failed_jobs_are_listed_after_the_table_and_run_again_next_time(trained, monkeypatch):
    command = ["evaluate", "-m", f"model_dir=absent,{trained}", "state=hidden,predictor", *ON_SAMPLE, "run_dir=all"]
    score = PairScorer.run
    with monkeypatch.context() as patch:
        patch.setattr(
            PairScorer, "run", lambda task, encoder: score(task, encoder) if task._state != "hidden" else 1 / 0
        )
        result = run(*command)
    assert result.code == 1 and "predictor" in result.out and "hidden" not in result.out
    listed = result.err.partition("Not every job finished")[2]
    assert "job 0: absent: no such model folder" in listed and "job 2: ZeroDivisionError" in listed
    shutil.copytree(trained / "model", "absent")
    assert run(*command).code == 0
    assert [results(f"all/{job}")[0]["params"]["state"] for job in range(4)] == ["hidden", "predictor"] * 2


def test_sweep_runs_the_grid_without_repeating_cells(trained):
    result = run("sweep", f"model_dir={trained}", *ON_SAMPLE, "run_dir=one")
    cells = [tuple(row["params"].values()) for row in results("one")]
    assert len(set(cells)) == len(cells) == 2 * (5 + 2) + 1 and cells[-1][1] == "best"
    controls = {row["params"]["control"] for row in json.loads(Path("one/results.json").read_text())["controls"]}
    assert controls == {"majority class", "word overlap", "word vectors", "untrained"}
    assert all(name in result.out for name in controls) and "C=0.002" in result.out
    assert run("sweep", f"model_dir=[{trained},one/model]", *ON_SAMPLE, "run_dir=two").code == 0
    assert results("two/0") == results("two/1") == results("one")


def test_the_untrained_control_is_the_network_that_training_starts_from(trained, tiny):
    run("train", *tiny, "task=sample_pairs", "trainer.max_steps=0", "similarity=dot", "run_dir=untrained")
    run("sweep", f"model_dir={trained}", *ON_SAMPLE, "similarity=dot", "run_dir=sweep")
    controls = json.loads(Path("sweep/results.json").read_text())["controls"]
    assert [row["metrics"] for row in controls[:2]] == [row["metrics"] for row in results("untrained")[1:]]


def test_a_repeated_sweep_keeps_the_grid_that_it_had(trained):
    command = ["sweep", f"model_dir={trained}", *ON_SAMPLE, "state=hidden", "run_dir=run"]
    run(*command, "C=[0.02,0.2,2]")
    assert run(*command).code == 0 and len(results("run")) == 3 + 2 + 1
    assert "C was" in refusal(*command, "C=1")


def test_sweep_trains_its_models_first_and_pools_their_seeds(tiny):
    result = run(
        "sweep", *tiny, "task=sample_pairs", "seeds=[3,4]", "trainer.max_steps=2", "similarity=dot", "run_dir=s"
    )
    assert result.code == 0 and "dev sd" in result.out
    assert [json.loads(Path(f"s/seed-{n}/model/training.json").read_text())["seed"] for n in (3, 4)] == [3, 4]


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("trainer.max_steps=3", "a setting for training"),
        ("task=none", "nothing to score"),
        ("cluster=slurm", "train.py"),
    ],
)
def test_sweep_refuses_what_it_would_ignore(trained, argument, cause):
    assert cause in refusal("sweep", f"model_dir={trained}", argument)
