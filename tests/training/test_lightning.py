"""Lightning's own Trainer, arguments, callbacks and loggers."""

import inspect
import runpy
from functools import partial
from pathlib import Path

import pytest
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from support.running import EXAMPLES, column, refusal, results, run, same_weights, succeed, table, weights
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import wicexp
from wicexp.runs.jobs import train_config

SHAPE = {"width": 64, "cells": 64, "negatives": 40}
STOP = "+callbacks.stop={_target_: pytorch_lightning.callbacks.EarlyStopping, monitor: valid/pseudo_perplexity, "
QUIET_TRAINER = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def test_the_example_trains_under_a_plain_trainer(tiny, capsys):
    runpy.run_path(str(EXAMPLES / "plain_trainer.py"))["main"](tiny)
    (path,) = Path("runs/plain").rglob("metrics.csv")
    checks = [float(row["valid/pseudo_perplexity"]) for row in table(path) if row["valid/pseudo_perplexity"]]
    assert checks[-1] < checks[0] / 2
    assert any(row["train/loss"] for row in table(path))
    assert "accuracy in %" in capsys.readouterr().out


@pytest.mark.parametrize("accumulate", [1, 2])
def test_a_plain_trainer_has_real_epochs_and_resumes_within_one(tiny, accumulate):
    corpus = wicexp.prepare(*tiny)

    def fit(ckpt_path=None, **arguments):
        torch.manual_seed(0)
        module = wicexp.LanguageModel(corpus, **SHAPE)
        data = wicexp.CorpusDataModule(corpus, 32)
        trainer = Trainer(max_epochs=2, accumulate_grad_batches=accumulate, **QUIET_TRAINER, **arguments)
        trainer.fit(module, data, ckpt_path=ckpt_path)
        assert trainer.global_step == 2 * (len(corpus.train["text"]) // (32 * accumulate))
        return module.state_dict()

    whole = fit(callbacks=[ModelCheckpoint("kept", "{step}", every_n_train_steps=3, save_top_k=-1)])
    torch.testing.assert_close(fit("kept/step=3.ckpt", enable_checkpointing=False), whole, atol=0, rtol=0)


def test_every_argument_of_the_trainer_passes_or_is_refused_with_its_reason(tiny):
    values = {
        "accelerator": "cpu", "strategy": "auto", "devices": 1, "num_nodes": 1, "precision": 32, "fast_dev_run": False,
        "max_epochs": 9, "min_epochs": 1, "max_steps": 7, "min_steps": 8, "max_time": "00:01:00:00",
        "limit_train_batches": 3, "limit_val_batches": 1, "val_check_interval": 0.5, "check_val_every_n_epoch": 2,
        "num_sanity_val_steps": 1, "log_every_n_steps": 1, "enable_progress_bar": False, "enable_model_summary": True,
        "accumulate_grad_batches": 1, "gradient_clip_val": 2, "deterministic": False, "benchmark": False,
        "inference_mode": True, "profiler": None, "detect_anomaly": False, "sync_batchnorm": False,
        "reload_dataloaders_every_n_epochs": 1, "enable_autolog_hparams": False,
    }  # fmt: skip
    refused = {"enable_checkpointing": False, "barebones": True, "use_distributed_sampler": True, "overfit_batches": 2}
    for name in inspect.signature(Trainer).parameters.keys() - values.keys():
        message = refusal("train", *tiny, f"trainer.{name}={refused.get(name, 'x')}")
        assert message.startswith(f"trainer.{name}=")
        assert " is refused: " in message
    seen = []

    class Watch(Callback):
        def on_train_epoch_end(self, trainer, module):
            seen.append((trainer.global_step, trainer.num_sanity_val_steps, trainer.reload_dataloaders_every_n_epochs))

    outcome = wicexp.train(*tiny, trainer=values, callbacks=Watch(), run_dir="run")
    assert seen == [(3, 1, 1), (6, 1, 1), (7, 1, 1)]
    assert outcome.records[0].metrics["train/steps"] == 7
    assert [row["step"] for row in table("run/metrics.csv") if row["valid/tokens"]] == ["6", "7", "7"]
    assert "run on no other" in refusal("train", "trainer.accelerator=tpu")
    assert "Did you mean trainer.fast_dev_run" in refusal("train", "trainer.fast_dev=true")


@pytest.mark.parametrize("setting", ["trainer.fast_dev_run=true", "+trainer.fast_dev_run=2"])
def test_fast_dev_run_goes_through_everything_in_a_step_or_two(tiny, setting):
    succeed(
        "train",
        *tiny,
        setting,
        "trainer.accumulate_grad_batches=2",
        "task=sample_pairs",
        "similarity=dot",
        "run_dir=run",
    )
    assert results("run")[0]["metrics"]["train/steps"] == (2 if "2" in setting else 1)
    assert len(results("run")) == 3
    assert "trainer.fast_dev_run was" in refusal("train", *tiny, "trainer.accumulate_grad_batches=2", "run_dir=run")


def test_early_stopping_ends_a_run_at_the_same_step_however_it_was_interrupted(tiny, interrupt_at):
    command = [
        "train",
        *tiny,
        "trainer.max_steps=90",
        "trainer.val_check_interval=4",
        "trainer.limit_val_batches=1",
        "data.max_length=12",
        STOP + "patience: 2, min_delta: 1e9}",
    ]
    assert "ended the training at step 12" in succeed(*command, "run_dir=whole").err
    for step in (8, 10, 12):
        interrupt_at(step)
        assert run(*command, f"run_dir=run{step}").code == 143
        succeed(*command, f"run_dir=run{step}")
        assert same_weights(f"run{step}", "whole")
        assert column(f"run{step}", "valid/pseudo_perplexity") == column("whole", "valid/pseudo_perplexity")
    Path("whole/results.json").unlink()
    succeed(*command, "run_dir=whole")
    assert results("whole")[0]["metrics"]["train/steps"] == 12
    assert "a callback has ended that run" in refusal(*command, "trainer.max_steps=99", "run_dir=whole")
    succeed(*command, "trainer.min_steps=18", "run_dir=longer")
    assert results("longer")[0]["metrics"]["train/steps"] == 18


def test_stock_and_own_callbacks_save_and_log_without_changing_the_weights(tiny, trained, my_module):
    callbacks = ["--config-dir", EXAMPLES, "callbacks=[model_checkpoint,lr_monitor,weight_norm]"]
    settings = ["trainer.max_steps=30", "trainer.val_check_interval=10", "trainer.log_every_n_steps=5"]
    succeed("train", *tiny, *callbacks, *settings, "run_dir=run")
    assert same_weights("run", trained)
    assert len(column("run", "train/weight_norm")) == 6
    assert column("run", "lr-TableAdam/pg1") == pytest.approx(column("run", "train/lr"))
    best = wicexp.LanguageModel.load_from_checkpoint("run/checkpoints/best.ckpt", corpus=wicexp.prepare(*tiny))
    assert torch.equal(best.network.embedding, weights("run")["embedding"])
    assert "weight_norm.WeightNorm" not in Path("run/model/training.json").read_text()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("+callbacks.a={_target_: absent.A}", "Cannot import callbacks.a._target_=absent.A"),
        ("+callbacks.a={patience: 2}", "callbacks.a needs a _target_"),
        (
            "+callbacks.a={_target_: pytorch_lightning.Trainer}",
            "Trainer is not a subclass of pytorch_lightning.Callback",
        ),
        (STOP + "patiense: 2}", "Did you mean callbacks.stop.patience?"),
        (STOP.replace("pseudo_", "") + "patience: 2}", "valid/pseudo_perplexity"),
        ("logger._target_=collections.Counter", "Counter"),
        ("optimizer._target_=torch.nn.ParameterList", "not a torch.optim.Optimizer"),
    ],
)
def test_a_faulty_callback_logger_or_optimiser_is_named(tiny, setting, cause):
    assert cause in refusal("train", *tiny, "trainer.max_steps=2", setting)


def scalars(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: {event.step: event.value for event in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def test_tensorboard_and_any_lightning_logger_get_the_curves_and_the_results(tiny, trained, my_module):
    settings = ["trainer.max_steps=6", "trainer.log_every_n_steps=2", "task=sample_pairs", "similarity=dot"]
    succeed("train", *tiny, *settings, "logger=tensorboard", "run_dir=run")
    logged = scalars("run/tensorboard")
    selected = next(row for row in results("run") if row["chosen"])
    assert logged["train/loss"] == pytest.approx(dict(zip([2, 4, 6], column("run", "train/loss"), strict=True)))
    assert logged["dev/accuracy"] == pytest.approx({6: selected["metrics"]["dev/accuracy"]})
    assert "valid/tokens" in logged
    succeed(
        "evaluate", "--config-dir", EXAMPLES, "model_dir=run", *settings[2:], "report=false", "logger=csv", "run_dir=b"
    )
    assert float(table("b/csv/metrics.csv")[0]["test/accuracy"]) == selected["metrics"]["test/accuracy"]


def test_an_outside_optimiser_gets_all_weights_and_the_schedule(tiny, my_module, interrupt_at):
    settings = [*tiny, "trainer.max_steps=90", "trainer.log_every_n_steps=10", "data.max_length=16"]
    command = ["train", *settings, "--config-dir", EXAMPLES, "optimizer=adamw", "run_dir=typed"]
    interrupt_at(7)
    assert run(*command).code == 143
    succeed(*command)
    wicexp.train(*settings, optimizer=partial(torch.optim.AdamW, lr=0.005, weight_decay=0.1), run_dir="called")
    state = torch.load(max(Path("typed/checkpoints").iterdir()), weights_only=True)["optimizer_states"][0]
    assert same_weights("typed", "called")
    assert len(state["state"]) == len(weights("typed"))
    assert state["param_groups"][0]["weight_decay"] == 0.1
    learning_rates = column("called", "train/lr")
    losses = column("called", "train/loss")
    assert learning_rates[0] == 0.005 > 5 * learning_rates[-1]
    assert losses[-1] < 0.9 * losses[0]
    assert train_config(["optimizer=sgd"]).optimizer == train_config(["optimizer.name=sgd"]).optimizer


@pytest.mark.slow
def test_objects_from_a_script_reach_two_ranks(tiny):
    class Mark(Callback):
        def on_train_batch_end(self, trainer, *rest):
            Path(f"rank-{trainer.global_rank}").touch()
            trainer.should_stop = trainer.global_step == 3 and trainer.is_global_zero

    outcome = wicexp.train(*tiny, "trainer.devices=2", "trainer.max_steps=9", callbacks=[Mark()], run_dir="run")
    assert Path("rank-0").exists()
    assert Path("rank-1").exists()
    assert outcome.records[0].metrics["train/steps"] == 3
    assert outcome.model.embed(["the bank"])[0].shape == (2, 128)
