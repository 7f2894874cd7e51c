"""Grids of runs, and what a repeated one does again."""

import json
import shutil
from pathlib import Path

import pytest
from support.running import ON_SAMPLE, controls, refusal, results, run, snapshot, succeed

import wicexp
from wicexp.runs import job_results


def test_a_grid_encodes_each_split_once_and_ends_with_one_table(trained, encodings):
    grid = ["state=hidden,predictor", "similarity=cosine,weighted", "C=0.2,2"]
    printed = succeed("evaluate", "-m", f"model_dir={trained}", *grid, *ON_SAMPLE, "run_dir=all").out
    assert len(encodings) == 3
    assert printed.count("accuracy in %") == 1
    assert printed.count(" cosine ") == 2
    assert printed.count(" weighted ") == 4
    assert printed.count("  *  ") == 1

    shutil.copytree(trained / "model", "moved")
    succeed("evaluate", "model_dir=moved", *ON_SAMPLE, "run_dir=again")
    assert len(encodings) == 3
    assert results("again") == results(trained)[1:]


def test_a_widened_sweep_runs_only_what_is_missing(trained):
    command = ["evaluate", "-m", f"model_dir={trained}", "state=hidden,predictor", *ON_SAMPLE, "run_dir=all"]
    succeed(*command, "similarity=dot")
    before = snapshot("all/0") | snapshot("all/1")
    succeed(*command, "similarity=cosine,dot")
    assert snapshot("all/0") | snapshot("all/1") == before
    params = [results(f"all/{job}")[0]["params"] for job in range(4)]
    cells = [(job["state"], job["similarity"]) for job in params]
    assert cells == [("hidden", "dot"), ("predictor", "dot"), ("hidden", "cosine"), ("predictor", "cosine")]


def test_failed_jobs_are_listed_after_the_table_and_run_again_next_time(trained, monkeypatch):
    grid = [f"model_dir=absent,{trained}", "state=hidden,predictor", "similarity=dot"]
    command = ["evaluate", "-m", *grid, *ON_SAMPLE, "run_dir=all"]
    score = wicexp.PairTask.run

    def fail_on_hidden(task, encoder):
        if task.context.state == "hidden":
            raise ZeroDivisionError
        return score(task, encoder)

    with monkeypatch.context() as patch:
        patch.setattr(wicexp.PairTask, "run", fail_on_hidden)
        result = run(*command)
    assert result.code == 1
    assert "predictor" in result.out
    assert "hidden" not in result.out
    listed = result.err.partition("Not every job finished")[2]
    assert "job 0: absent: no such model folder" in listed
    assert "job 2: ZeroDivisionError" in listed

    shutil.copytree(trained / "model", "absent")
    succeed(*command)
    assert [results(f"all/{job}")[0]["params"]["state"] for job in range(4)] == ["hidden", "predictor"] * 2


def test_sweep_runs_the_grid_without_repeating_cells(trained):
    printed = succeed("sweep", f"model_dir={trained}", *ON_SAMPLE, "run_dir=one").out
    rows = results("one")
    cells = {tuple(row["params"].items()) for row in rows}
    assert len(cells) == len(rows) == 2 * (5 + 2) + 1  # Each state has five values of C, cosine and dot.
    assert rows[-1]["params"]["similarity"] == "best"
    assert "C=0.002" in printed
    baselines = {row["params"]["control"] for row in controls("one")}
    assert baselines == {"majority class", "word overlap", "word vectors", "untrained"}
    assert all(name in printed for name in baselines)


def test_each_model_of_a_sweep_is_scored_as_it_is_alone(trained):
    settings = ["state=hidden", "similarity=weighted", "C=[0.2,2]", *ON_SAMPLE]
    succeed("sweep", f"model_dir={trained}", *settings, "run_dir=one")
    succeed("sweep", f"model_dir=[{trained},one/model]", *settings, "run_dir=two")
    assert results("two/0") == results("two/1") == results("one")


def test_a_sweep_compares_its_runs_once_for_all_that_it_shows(trained, monkeypatch):
    studies = []
    build_study = job_results.Study
    monkeypatch.setattr(job_results, "Study", lambda runs: studies.append(build_study(runs)) or studies[-1])
    study = wicexp.sweep(trained, "sample_pairs", state="hidden", similarity="dot", logger=None, report=False)
    assert str(study)
    assert study.rows()
    assert study.dev_metric()
    assert len(studies) == 1


def test_the_untrained_baseline_is_the_network_that_training_starts_from(trained, tiny):
    succeed("train", *tiny, "task=sample_pairs", "trainer.max_steps=0", "similarity=dot", "run_dir=untrained")
    succeed("sweep", f"model_dir={trained}", *ON_SAMPLE, "similarity=dot", "seed=5", "run_dir=sweep")
    untrained = [row["metrics"] for row in controls("sweep") if row["params"]["control"] == "untrained"]
    assert untrained == [row["metrics"] for row in results("untrained")[1:]]


def test_a_repeated_sweep_keeps_the_grid_that_it_had(trained):
    command = ["sweep", f"model_dir={trained}", *ON_SAMPLE, "state=hidden", "run_dir=run"]
    succeed(*command, "C=[0.02,0.2,2]")
    succeed(*command)
    assert len(results("run")) == 3 + 2 + 1  # Three values of C, cosine and dot, and best.
    assert "C was" in refusal(*command, "C=1")


def test_sweep_trains_its_models_first_and_pools_their_seeds(tiny):
    settings = ["task=sample_pairs", "seeds=[3,4]", "trainer.max_steps=2", "similarity=dot", "run_dir=study"]
    result = succeed("sweep", *tiny, *settings)
    assert "±" in result.out
    assert result.err.count(wicexp.prepare(*tiny).summary()) == 1
    for seed in (3, 4):
        assert json.loads(Path(f"study/seed-{seed}/model/training.json").read_text())["seed"] == seed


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
