"""A setting that has no effect is named."""

import pytest
from support.running import QUIET, succeed

from wicexp.config.job import compose_job
from wicexp.config.schema import TrainConfig
from wicexp.config.unused import warn_of_unused


def warned_keys(messages):
    return {message.split(" has no effect")[0].split()[-1] for message in messages if "has no effect" in message}


def keys_of(overrides):
    return {override.partition("=")[0] for override in overrides.split()}


@pytest.mark.parametrize(
    ("used", "unused"),
    [
        ("model.width=64 seed=1", "model.characters=8 data.weights.books=5 C=1 logger.project=a task.test=false"),
        ("model=word2vec", "trainer.precision=16 trainer.accumulate_grad_batches=8 optimizer.embedding_lr=9"),
        ("experiment=sense_tune", "data.min_count=2 data.path=text trainer.kernel=torch model.imitation=2"),
    ],
)
def test_exactly_the_settings_without_an_effect_on_a_training_are_named(caplog, used, unused):
    config = compose_job(TrainConfig, ["task=none", "logger=none", *used.split(), *unused.split()], {})
    with caplog.at_level("WARNING", "wicexp"):
        warn_of_unused(config, tasks=[], sources=["text"])
    assert warned_keys(caplog.messages) == keys_of(unused)


def test_exactly_the_settings_without_an_effect_on_a_task_are_named(trained):
    unused = "C=5 task.language=fr task.folds=3"
    result = succeed("evaluate", f"model_dir={trained}", "task=sample_pairs", "similarity=dot", *unused.split(), *QUIET)
    assert warned_keys(result.err.splitlines()) == keys_of(unused)
