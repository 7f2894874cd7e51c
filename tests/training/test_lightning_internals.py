"""Each undocumented attribute that wicexp uses still exists in Lightning, and still has its effect."""

import inspect

import pytest
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.environments import SLURMEnvironment
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from wicexp.training import lightning_internals

pytestmark = pytest.mark.filterwarnings("ignore")

BATCHES = torch.utils.data.DataLoader(torch.ones(6, 1))


class Line(LightningModule):
    def __init__(self, secret="", width=1):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(1, width)
        self.seen = []  # The epoch, the batch and the step of each training batch.

    def training_step(self, batch, batch_idx):
        self.seen.append((self.current_epoch, batch_idx, self.global_step))
        return self.layer(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def make_trainer(**arguments):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return Trainer(accelerator="cpu", **{"enable_checkpointing": False} | quiet | arguments)


def test_assigning_to_an_attribute_that_has_gone_is_an_error(monkeypatch):
    trainer = make_trainer()
    monkeypatch.delattr(type(trainer.fit_loop.epoch_loop), "_broadcast_sigterm_tensor")
    with pytest.raises(AttributeError, match="has no _broadcast_sigterm_tensor"):
        lightning_internals.skip_sigterm_broadcast(trainer)


def test_the_broadcast_of_sigterm_is_skipped():
    trainer = make_trainer()
    loop = trainer.fit_loop.epoch_loop
    assert "self._broadcast_sigterm_tensor()" in inspect.getsource(loop.advance)
    lightning_internals.skip_sigterm_broadcast(trainer)
    assert "_broadcast_sigterm_tensor" in vars(loop)


def test_a_loop_with_max_steps_does_not_restart_inside_a_step():
    trainer = make_trainer(max_steps=5)
    trainer.fit_loop.restarting = True
    assert trainer.fit_loop.restarting
    lightning_internals.resume_between_steps(trainer)
    trainer.fit_loop.restarting = True
    assert not trainer.fit_loop.restarting


def test_each_epoch_ends_with_a_validation_besides_the_interval():
    steps = []

    class Validating(Line):
        def validation_step(self, batch):
            steps.append(self.global_step)

    intervals = {"val_check_interval": 5, "check_val_every_n_epoch": None}
    trainer = make_trainer(max_epochs=2, limit_val_batches=1, num_sanity_val_steps=0, **intervals)
    lightning_internals.validate_after_each_epoch(trainer)
    trainer.fit(Validating(), BATCHES, BATCHES)
    assert steps == [5, 6, 10, 12]


@pytest.mark.parametrize("optimizer_steps", [0, 2])
def test_a_manual_batch_is_one_step(optimizer_steps):
    class Manual(Line):
        def training_step(self, batch):
            for _ in range(optimizer_steps):
                self.optimizers().step()

    module = Manual()
    module.automatic_optimization = False
    trainer = make_trainer(max_epochs=1)
    lightning_internals.count_each_manual_batch_as_a_step(trainer)
    trainer.fit(module, BATCHES)
    assert trainer.global_step == len(BATCHES)


def test_the_batch_size_that_was_set_weighs_a_logged_mean():
    class Weighted(Line):
        def validation_step(self, batch, batch_idx):
            lightning_internals.set_logged_batch_size(self.trainer, [1, 3][batch_idx])
            self.log("index", float(batch_idx))

    assert make_trainer(limit_val_batches=2).validate(Weighted(), BATCHES, verbose=False) == [{"index": 0.75}]


def test_the_loop_stops_at_the_step_that_was_set():
    trainer = make_trainer(max_epochs=9)
    lightning_internals.stop_loop_at(trainer, 2)
    trainer.fit(Line(), BATCHES)
    assert trainer.global_step == 2


@pytest.mark.parametrize("minimum", [{"min_steps": 3}, {"min_epochs": 3}])
def test_minimums_hold_until_they_are_lifted(minimum):
    trainer = make_trainer(**minimum)
    assert not lightning_internals.has_met_minimums(trainer)
    lightning_internals.lift_minimums(trainer)
    assert lightning_internals.has_met_minimums(trainer)


def test_a_hidden_hyperparameter_is_not_given_to_loggers_but_stays_in_hparams():
    module = Line(secret="kept")
    lightning_internals.hide_hyperparameter_from_loggers(module, "secret")
    assert module.hparams_initial == {"width": 1}
    assert module.hparams.secret == "kept"


@pytest.mark.parametrize("is_on", [True, False])
def test_anomaly_detection_is_seen(is_on):
    assert lightning_internals.has_anomaly_detection(make_trainer(detect_anomaly=is_on)) is is_on


def test_an_excluded_parameter_is_ignored_by_ddp():
    module = Line()
    lightning_internals.exclude_from_ddp(module, ["layer.bias"])
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        assert set(DistributedDataParallel(module).parameters_to_ignore) == {"layer.bias"}
    finally:
        distributed.destroy_process_group()


@pytest.mark.parametrize("has_counters", [True, False])
def test_the_step_alone_decides_where_a_checkpoint_resumes(has_counters):
    first = make_trainer(max_steps=1, accumulate_grad_batches=2)
    first.fit(Line(), BATCHES)
    first.save_checkpoint("saved.ckpt")
    checkpoint = torch.load("saved.ckpt", weights_only=True) | {"global_step": 4}
    if not has_counters:
        del checkpoint["loops"]
    torch.save(lightning_internals.with_counters_from_step(checkpoint, steps_per_epoch=3, accumulate=2), "saved.ckpt")
    module = Line()
    second = make_trainer(max_epochs=3, accumulate_grad_batches=2)
    lightning_internals.keep_position_in_epoch(second)
    second.fit(module, BATCHES, ckpt_path="saved.ckpt")
    assert module.seen[:5] == [(1, 2, 4), (1, 3, 4), (1, 4, 5), (1, 5, 5), (2, 0, 6)]


def test_srun_may_be_given_ntasks(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "2")
    with pytest.raises(RuntimeError, match="--ntasks"):
        SLURMEnvironment()
    assert lightning_internals.UncheckedSlurmEnvironment().world_size() == 2


def test_checkpoint_callbacks_come_last_and_keep_their_order():
    class Control(Checkpoint):
        pass

    class Progress(Checkpoint):
        pass

    control = Control()
    progress = Progress()
    other = Callback()
    trainer = make_trainer(callbacks=[control, progress, other], enable_checkpointing=True)
    assert trainer.callbacks == [other, control, progress]
