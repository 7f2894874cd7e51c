"""trainer.max_tokens, a budget of tokens over all ranks."""

import pytest
from support.running import EXAMPLES, column, refusal, results, run, same_weights
from support.training import train
from support.user_components import OWN_MODEL

EVERY_STEP = ["trainer.log_every_n_steps=1", "trainer.limit_val_batches=0"]


def assert_ends_on_reaching(budget, folder):
    *_, last_but_one, last = column(folder, "train/tokens")
    assert last_but_one < budget <= last


@pytest.mark.parametrize("settings", [[], ["trainer.accumulate_grad_batches=3"], ["trainer.limit_train_batches=2"]])
def test_a_run_ends_with_the_step_that_reaches_the_budget(tiny, settings):
    train(*tiny, *EVERY_STEP, *settings, "trainer.max_tokens=2500", "run_dir=run")
    assert_ends_on_reaching(2500, "run")


def test_a_budget_may_span_epochs_and_gives_the_weights_of_as_many_steps(tiny, interrupt_at):
    settings = [*tiny, *EVERY_STEP, "data.batch_size=64"]
    interrupt_at(3)
    assert run("train", *settings, "trainer.max_tokens=20000", "run_dir=tokens").code == 143
    messages = train(*settings, "trainer.max_tokens=20000", "run_dir=tokens").err
    steps = results("tokens")[0]["metrics"]["train/steps"]
    assert f"for {steps} steps (4 steps an epoch)" in messages
    assert steps > 4
    assert_ends_on_reaching(20000, "tokens")
    train(*settings, f"trainer.max_steps={steps}", "run_dir=steps")
    assert same_weights("tokens", "steps")


def test_the_nearer_limit_ends_the_run(tiny):
    train(*tiny, *EVERY_STEP, "trainer.max_tokens=1000000000000", "trainer.max_steps=2", "run_dir=run")
    assert results("run")[0]["metrics"]["train/steps"] == 2


def test_a_budget_can_grow_but_not_shrink(tiny):
    settings = [*tiny, *EVERY_STEP, "run_dir=run"]
    train(*settings, "trainer.max_tokens=1000")
    assert "from step" in train(*settings, "trainer.max_tokens=2000").err
    assert_ends_on_reaching(2000, "run")
    assert "trainer.max_tokens was 2000" in refusal("train", *settings, "trainer.max_tokens=500")


@pytest.mark.usefixtures("my_module")
def test_two_models_with_one_seed_and_budget_read_the_same_tokens(tiny, corpus_folder):
    budget = [*EVERY_STEP, "trainer.max_tokens=1500", "seed=3"]
    train(*tiny, *budget, "run_dir=bilm")
    gru = ["--config-dir", EXAMPLES / "gru", "model=gru", "model.width=4"]
    train(*gru, *OWN_MODEL, f"data.path={corpus_folder}", *budget, "run_dir=gru")
    assert column("gru", "train/tokens") == column("bilm", "train/tokens")


def test_word2vec_keeps_to_a_budget(corpus_folder):
    settings = ["model=word2vec", "model.width=8", *OWN_MODEL, f"data.path={corpus_folder}"]
    train(*settings, "trainer.log_every_n_steps=1", "trainer.max_tokens=1500", "run_dir=run")
    assert_ends_on_reaching(1500, "run")


def test_fine_tuning_keeps_to_a_budget(trained):
    settings = ["experiment=finetune_wic", f"model_dir={trained}", "task=sample_pairs", "similarity=cosine"]
    train(*settings, "logger=none", "report=false", *EVERY_STEP, "trainer.max_tokens=1500", "run_dir=run")
    assert_ends_on_reaching(1500, "run")
