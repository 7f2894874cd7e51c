"""Which settings tell one run from another."""

import pytest

from wicexp.config.identity import LIMITS, differences, flat_settings, is_free_to_change, recipe_settings
from wicexp.config.job import compose_job
from wicexp.config.schema import TrainConfig


def stored(*overrides, **settings):
    return flat_settings(compose_job(TrainConfig, ["run_dir=run", *overrides], settings))


def my_loss(batch, weight=1):
    return weight


def test_only_the_keys_that_alter_no_result_are_free_to_change():
    settings = stored("task=[xl_wic,imdb]", "+trainer.enable_model_summary=false")
    free = {key for key in settings if is_free_to_change(key)}
    assert {key for key in free if not key.startswith(("logger.", "checkpoint.", "task."))} == {
        "run_dir",
        "data_dir",
        "cache_dir",
        "offline",
        "report",
        "optimized_metric",
        "data.workers",
        "trainer.enable_progress_bar",
        "trainer.enable_model_summary",
        "trainer.log_every_n_steps",
    }
    free_task_keys = {key.split(".")[2] for key in free if key.startswith("task.")}
    assert free_task_keys == {"url", "title", "downloads", "published", "files", "languages", "only_by_name"}
    assert {"logger.project", "checkpoint.keep"} <= free


def test_the_limits_are_those_that_end_a_training():
    assert {"trainer.max_steps", "trainer.max_epochs", "trainer.max_time", "trainer.max_tokens"} == LIMITS


def test_a_models_recipe_leaves_out_where_and_how_it_was_trained():
    on_cpu = stored("data.path=here", "trainer.accelerator=cpu", "trainer.val_check_interval=5")
    assert recipe_settings(on_cpu) == recipe_settings(stored())
    assert recipe_settings(stored("trainer.precision=16")) != recipe_settings(stored())


@pytest.mark.parametrize(
    ("overrides", "key"),
    [([], "trainer.max_tokens"), (["experiment=sense_tune"], "model.loss"), (["model=word2vec"], "optimizer.damping")],
)
def test_an_optional_setting_is_not_stored_while_it_is_unset(overrides, key):
    assert key not in stored(*overrides)


def test_an_earlier_runs_placeholder_for_an_unused_setting_is_no_difference():
    now = stored("experiment=finetune_wic", "optimizer._target_=torch.optim.AdamW")
    before = now | {"optimizer.embedding_lr": 1.0, "model.dropout": 0.0}
    assert differences(before, now) == {}


def test_a_sense_loss_and_its_arguments_tell_runs_apart():
    default = stored("experiment=sense_tune")
    mine = stored("experiment=sense_tune", model={"loss": my_loss})
    weighted = stored("experiment=sense_tune", f"model.loss._target_={__name__}.my_loss", "model.loss.weight=2")
    assert list(differences(default, mine)) == ["model.loss._target_"]
    assert differences(mine, weighted) == {"model.loss.weight": (None, 2)}


def test_no_import_path_of_wicexps_own_is_stored():
    settings = stored("optimizer=sgd", "callbacks=lr_monitor")
    assert [key for key in settings if key.endswith("_target_")] == ["callbacks.lr_monitor._target_"]
