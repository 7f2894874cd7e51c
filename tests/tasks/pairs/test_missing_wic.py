"""What a job does when WiC is not there."""

import pytest
from support.offline_runs import offline_runs
from support.running import ON_SAMPLE, QUIET, refusal, run, succeed

import wicexp
from wicexp.errors import WicexpError


@pytest.mark.parametrize("command", [["evaluate"], ["sweep"], ["evaluate", "-m"], ["train", "experiment=finetune_wic"]])
def test_without_wic_a_job_stops_and_names_the_fix(trained, command):
    result = run(*command, f"model_dir={trained}", *QUIET)
    assert result.code == 1
    assert "WiC_dataset.zip" in result.err
    assert not result.out


def test_a_python_job_takes_no_sample_unasked(trained):
    with pytest.raises(WicexpError, match="WiC is not on this machine"):
        wicexp.evaluate(trained, similarity="cosine")
    with pytest.raises(WicexpError, match="needs a corpus"):
        wicexp.train("task=none", *QUIET)
    assert "needs a corpus" in refusal("train", f"model_dir={trained}", "task=none", *QUIET)
    assert "needs a corpus" in refusal("sweep", *ON_SAMPLE)


def test_a_plain_training_without_wic_names_the_sample_everywhere(tiny):
    settings = [setting for setting in tiny if not setting.startswith(("task=", "logger="))]
    result = succeed("train", *settings, "trainer.max_steps=2", "similarity=dot", "run_dir=run")
    assert "Warning: WiC is not" in result.err
    assert "not WiC" in result.out
    assert "Published" not in result.out
    assert "paper" not in result.out
    (logged,) = offline_runs("run")
    assert all("sample_pairs" in key for key in logged.summary if "accuracy" in key)
    assert "sample_pairs/dev/accuracy" in logged.summary
    assert wicexp.load("run").similarity.fitted_on == "Model-labelled sample, not WiC"
    compared = succeed("compare", "run", "A bank.", "The bank.", "--word", "bank")
    assert "fitted on the model-labelled sample" in compared.err
