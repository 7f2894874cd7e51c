"""Training a user's own LightningModule."""

import pytest
from support.running import EXAMPLES, refusal, results, run, succeed, table
from support.user_components import OWN_MODEL


@pytest.mark.usefixtures("_examples_at_hand")
def test_an_outside_model_trains_resumes_and_is_scored(corpus_folder, interrupt_at):
    command = ["train", "--config-dir", EXAMPLES / "gru", "model=gru", *OWN_MODEL, f"data.path={corpus_folder}"]
    command += ["model.width=8", "optimizer.lr=0.05", "task=sample_pairs", "similarity=dot", "trainer.max_steps=12"]
    succeed(*command, "trainer.log_every_n_steps=3", "run_dir=whole")
    interrupt_at(5)
    assert run(*command, "run_dir=run").code == 143 and "from step 5" in succeed(*command, "run_dir=run").err
    assert results("run")[0]["metrics"]["valid/loss"] == results("whole")[0]["metrics"]["valid/loss"] < 6
    assert results("run")[1:] == results("whole")[1:] and table("whole/metrics.csv")[0]["train/loss"]
    assert "gru" in succeed("report", "run").out and "There is no setting model.cells" in refusal(
        *command, "model.cells=3"
    )
