"""A user's own LightningModule trains under wicexp as it would under a plain Trainer."""

import itertools
import math
from fractions import Fraction
from functools import partial
from pathlib import Path

import pytest
import torch
from pytorch_lightning import LightningModule
from support.offline_runs import offline_runs
from support.ranks import train_on_ranks
from support.running import EXAMPLES, column, refusal, results, run, same_weights, succeed, table
from support.user_components import OWN_MODEL
from torch.optim import lr_scheduler

import wicexp
from wicexp.errors import Interrupted

LR = 0.01


class Masked(LightningModule):
    """Predicts randomly chosen words from the mean of their example."""

    def __init__(self, corpus, width=4):
        super().__init__()
        self.vocabulary = corpus.vocabulary
        self.embedding = torch.nn.Embedding(len(corpus.vocabulary), width)

    def loss(self, batch):
        ids, mask = batch.padded()
        is_chosen = mask & (torch.rand(ids.shape) < 0.3)
        means = self.embedding(ids).mean(1, keepdim=True).expand(-1, ids.shape[1], -1)
        return torch.nn.functional.cross_entropy(means[is_chosen] @ self.embedding.weight.T, ids[is_chosen])

    def training_step(self, item):
        return self.loss(item.batch)

    def encoder(self):
        return WordVectors(self.embedding, self.vocabulary)


class WordVectors(wicexp.Encoder):
    def __init__(self, network, vocabulary):
        self.network = network
        self.vocabulary = vocabulary

    @torch.no_grad()
    def encode(self, words):
        return self.network(torch.tensor(self.vocabulary.encode(words)))


class Validating(Masked):
    def validation_step(self, item):
        self.log("valid/loss", self.loss(item.batch), batch_size=len(item.batch.words))


class ConstantRate(Masked):
    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), LR)


class Cosine(Masked):
    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), LR)
        return [optimizer], [{"scheduler": self.scheduler(optimizer), "interval": "step"}]

    def scheduler(self, optimizer):
        return lr_scheduler.CosineAnnealingLR(optimizer, self.trainer.estimated_stepping_batches)


class OneCycle(Cosine):
    def scheduler(self, optimizer):
        return lr_scheduler.OneCycleLR(optimizer, LR, total_steps=self.trainer.estimated_stepping_batches)


class CosineByEpochs(Masked):
    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), LR)
        return [optimizer], [lr_scheduler.CosineAnnealingLR(optimizer, self.trainer.max_epochs)]


class Plateau(Validating):
    def __init__(self, corpus, interval="epoch"):
        super().__init__(corpus)
        self.interval = interval

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), LR)
        # No validation can improve by this threshold, so each update but the first halves the learning rate.
        scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=0, threshold=0.9)
        config = {"scheduler": scheduler, "monitor": "valid/loss", "interval": self.interval}
        return [optimizer], [config | {"frequency": 1 if self.interval == "epoch" else 2}]


class SavesHyperparameters(Masked):
    def __init__(self, corpus, width=4, notes=None):
        super().__init__(corpus, width)
        self.save_hyperparameters()


class SavesAnObject(Masked):
    def on_save_checkpoint(self, checkpoint):
        checkpoint["share"] = Fraction(1, 3)


class SavesAFunction(Masked):
    def on_save_checkpoint(self, checkpoint):
        checkpoint["function"] = lambda: None


class UsesExperiment(Masked):
    def on_train_start(self):
        self.logger.experiment.log({"mine": 7})
        self.logger.experiment.summary["best"] = 8
        self.logger.experiment.config.update({"note": 9})


class Watched(ConstantRate):
    """Writes down the clipping norm, and logs the size of each validation batch."""

    def on_train_start(self):
        Path("clip.txt").write_text(str(self.trainer.gradient_clip_val))

    def validation_step(self, item):
        self.log("val_words", float(len(item.batch.words)))


class WatchedWithRunOptimizer(Masked):
    on_train_start = Watched.on_train_start


class SkipsBatches(Masked):
    def __init__(self, corpus, first_with_loss=1000):
        super().__init__(corpus)
        self.first_with_loss = first_with_loss

    def training_step(self, item):
        return self.loss(item.batch) if self.global_step >= self.first_with_loss else None


class TwoManualOptimizers(Masked):
    def __init__(self, corpus):
        super().__init__(corpus)
        self.automatic_optimization = False

    def configure_optimizers(self):
        return [torch.optim.AdamW(self.parameters(), LR), torch.optim.SGD(self.parameters(), LR)]

    def training_step(self, item):
        for optimizer in self.optimizers():
            loss = self.loss(item.batch)
            optimizer.zero_grad()
            self.manual_backward(loss)
            optimizer.step()
        return loss


@pytest.fixture
def train(corpus_folder):
    def train_module(model, *overrides, run_dir="run", **settings):
        common = [*OWN_MODEL, f"data.path={corpus_folder}", "trainer.log_every_n_steps=1"]
        return wicexp.train(*common, *overrides, model=model, run_dir=run_dir, **settings).records[0].metrics

    return train_module


@pytest.fixture
def gru(corpus_folder, my_module):
    return ["--config-dir", EXAMPLES / "gru", "model=gru", "model.width=8", *OWN_MODEL, f"data.path={corpus_folder}"]


def last_checkpoint(folder):
    return max(Path(folder, "checkpoints").iterdir())


def test_the_gru_example_trains_resumes_and_is_scored(gru, interrupt_at):
    command = ["train", *gru, "optimizer.lr=0.05", "task=sample_pairs", "similarity=dot", "trainer.max_steps=12"]
    succeed(*command, "run_dir=whole")
    interrupt_at(5)
    assert run(*command, "run_dir=run").code == 143
    assert "from step 5" in succeed(*command, "run_dir=run").err
    assert results("run")[0]["metrics"]["valid/loss"] == results("whole")[0]["metrics"]["valid/loss"] < 6
    assert results("run")[1:] == results("whole")[1:]
    assert column("whole", "train/loss")
    assert "gru" in succeed("report", "run").out
    assert "There is no setting model.cells" in refusal(*command, "model.cells=3")


@pytest.mark.slow
def test_an_outside_model_on_three_ranks_equals_itself_resumed(gru):
    # The validation text has fewer examples than there are ranks.
    arguments = [*gru, "trainer.max_steps=4", "checkpoint.every_n_steps=2", "data.valid_tokens=1", "run_dir=run"]
    train_on_ranks(3, *arguments)
    assert math.isfinite(results("run")[0]["metrics"]["valid/loss"])
    Path("whole").mkdir()
    Path("run/model").rename("whole/model")
    Path("run/results.json").unlink()
    last_checkpoint("run").unlink()
    assert "from step 2" in train_on_ranks(3, *arguments).err
    assert same_weights("run", "whole")


def test_a_module_without_a_validation_step_gets_no_advice_from_lightning(train, recwarn):
    train(Masked, "trainer.max_steps=1")
    assert [str(warning.message) for warning in recwarn if "validation_step" in str(warning.message)] == []


def test_without_its_own_optimiser_a_module_follows_the_runs_schedule(train):
    train(Masked, "trainer.max_steps=4", f"optimizer.lr={LR}", "optimizer.warmup=0", "optimizer.decay=1")
    assert column("run", "train/lr") == pytest.approx([LR * eighths / 8 for eighths in (7, 5, 3, 1)])


def test_a_modules_own_learning_rate_is_not_decayed(train):
    metrics = train(ConstantRate, "trainer.max_steps=4")
    assert column("run", "train/lr") == [LR] * 4
    assert metrics["train/learning_rate"] == LR


def test_a_run_that_began_with_its_own_optimiser_decayed_resumes_decayed(train, interrupt_at):
    settings = ["trainer.max_steps=4", "optimizer.warmup=0", "optimizer.decay=1"]
    interrupt_at(2)
    with pytest.raises(Interrupted):
        train(ConstantRate, *settings)
    checkpoint = torch.load(last_checkpoint("run"), weights_only=True)
    checkpoint["optimizer_states"][0]["param_groups"][0] |= {"peak_lr": LR, "lr": LR * 5 / 8}
    torch.save(checkpoint, last_checkpoint("run"))
    train(ConstantRate, *settings)
    assert column("run", "train/lr")[2:] == pytest.approx([LR * 3 / 8, LR / 8])


@pytest.mark.parametrize(
    "limits",
    [
        ["trainer.max_steps=5", "trainer.max_time=00:01:00:00"],
        ["trainer.max_epochs=2", "trainer.limit_train_batches=6", "trainer.accumulate_grad_batches=2"],
        ["trainer.max_tokens=1500"],
    ],
    ids=["steps", "epochs", "tokens"],
)
def test_a_scheduler_is_told_the_real_number_of_steps(train, limits):
    steps = train(Cosine, *limits)["train/steps"]
    expected = [LR * (1 + math.cos(math.pi * step / steps)) / 2 for step in range(steps)]
    assert steps > 3
    assert column("run", "train/lr") == pytest.approx(expected)


def test_a_time_limit_alone_has_no_number_of_steps(train):
    with pytest.raises(wicexp.WicexpError, match=r"only trainer\.max_time has no known number of steps"):
        train(Cosine, "trainer.max_time=00:00:00:05")


@pytest.mark.parametrize(
    ("model", "stops"),
    [(OneCycle, [3]), (CosineByEpochs, [4, 5]), (Plateau, [4, 5]), (partial(Plateau, interval="step"), [4, 5])],
    ids=["one cycle", "by epochs", "plateau by epochs", "plateau by steps"],
)
def test_a_modules_own_scheduler_resumes_exactly(train, interrupt_at, model, stops):
    settings = ["trainer.max_epochs=4", "trainer.limit_train_batches=2"]
    train(model, *settings, run_dir="whole")
    for step in stops:
        interrupt_at(step)
        with pytest.raises(Interrupted):
            train(model, *settings)
    train(model, *settings)
    assert len(set(column("whole", "train/lr"))) > 2
    assert column("run", "train/lr") == column("whole", "train/lr")
    assert same_weights("run", "whole")


def test_a_modules_own_scheduler_is_planned_anew_when_the_run_is_extended(train):
    train(OneCycle, "trainer.max_steps=9", run_dir="whole")
    train(OneCycle, "trainer.max_steps=5")
    metrics = train(OneCycle, "trainer.max_steps=9")
    assert column("run", "train/lr")[5:] == column("whole", "train/lr")[5:]
    assert metrics["train/learning_rate"] == LR


def test_random_masking_in_validation_does_not_depend_on_what_ran_before(train):
    first = train(Validating, "trainer.max_steps=2")
    Path("run/results.json").unlink()
    assert train(Validating, "trainer.max_steps=2")["valid/loss"] == first["valid/loss"]


def test_a_module_that_saves_its_hyperparameters_resumes(train, corpus_folder, caplog):
    model = partial(SavesHyperparameters, width=6)
    train(model, "trainer.max_steps=2", logger="tensorboard")
    assert train(model, "trainer.max_steps=3", logger="tensorboard")["train/steps"] == 3
    assert len(column("run", "train/loss")) == 3
    assert "hyperparameter" not in caplog.text
    assert "python/object" not in Path("run/tensorboard/hparams.yaml").read_text()
    corpus = wicexp.prepare(*OWN_MODEL, f"data.path={corpus_folder}")
    module = SavesHyperparameters.load_from_checkpoint(last_checkpoint("run"), corpus=corpus, weights_only=True)
    assert module.embedding.embedding_dim == 6


def test_a_hyperparameter_that_is_not_plain_is_left_out_with_one_warning(train, caplog):
    train(partial(SavesHyperparameters, notes=Fraction(1, 3)), "trainer.max_steps=2", "checkpoint.every_n_steps=1")
    assert caplog.text.count("leave out the hyperparameter notes, a Fraction") == 1
    assert torch.load(last_checkpoint("run"), weights_only=True)["hyper_parameters"] == {"width": 4}


def test_a_checkpoint_that_cannot_be_reloaded_says_so_at_once_and_is_not_called_damaged(train, caplog):
    train(SavesAnObject, "trainer.max_steps=2", "checkpoint.every_n_steps=1")
    assert caplog.text.count("will not be able to resume. Its checkpoint holds fractions.Fraction") == 1
    with pytest.raises(wicexp.WicexpError, match=r"cannot resume.*holds fractions\.Fraction.*add_safe_globals"):
        train(SavesAnObject, "trainer.max_steps=3")
    assert "damaged" not in caplog.text
    with torch.serialization.safe_globals([Fraction]):
        assert train(SavesAnObject, "trainer.max_steps=3")["train/steps"] == 3


def test_a_checkpoint_that_cannot_be_pickled_is_one_message(train):
    with pytest.raises(wicexp.WicexpError, match=r"cannot be written.*plain types and tensors"):
        train(SavesAFunction, "trainer.max_steps=1")


def test_the_experiment_ignores_everything_without_a_logger(train):
    assert train(UsesExperiment, "trainer.max_steps=1")["train/steps"] == 1


@pytest.mark.slow
def test_the_experiment_is_the_wandb_run(train):
    train(UsesExperiment, "trainer.max_steps=1", logger="wandb")
    (logged,) = offline_runs("run")
    assert [row["mine"] for row in logged.history if "mine" in row] == [7]
    assert (logged.summary["best"], logged.config["note"]) == (8, 9)


@pytest.mark.parametrize(
    ("model", "unused"),
    [(ConstantRate, ["optimizer.lr", "optimizer.warmup", "trainer.val_check_interval"]), (Validating, [])],
)
def test_settings_that_the_module_overrides_are_reported_as_unused(train, caplog, model, unused):
    train(model, "trainer.max_steps=1", "optimizer.lr=0.1", "optimizer.warmup=0.5", "trainer.val_check_interval=9")
    assert sorted(message.split()[0] for message in caplog.messages if "has no effect" in message) == unused


def test_an_attribute_named_negatives_does_not_change_a_modules_ids(train):
    class Contrastive(Masked):
        negatives = 5

        def training_step(self, item):
            assert len(item.vocabulary) == len(self.vocabulary)
            return super().training_step(item)

    assert train(Contrastive, "trainer.max_steps=1")["train/steps"] == 1


@pytest.mark.parametrize(("group", "base"), [("model", "LightningModule"), ("callbacks", "Callback")])
def test_a_class_built_on_the_package_lightning_is_told_what_to_change(train, group, base):
    stand_in = type(base, (), {"__module__": "lightning.pytorch.core"})

    class Mine(stand_in):
        def __init__(self, corpus=None):
            pass

    with pytest.raises(wicexp.WicexpError, match="to `import pytorch_lightning as L`"):
        train(**{"model": Masked} | {group: Mine})


@pytest.mark.parametrize(("limit", "steps"), [(3, 3), (500, 50)])
def test_a_training_step_that_never_returns_a_loss_is_an_error(train, limit, steps):
    with pytest.raises(wicexp.WicexpError, match=f"SkipsBatches.training_step returned None in all {steps} steps"):
        train(SkipsBatches, f"trainer.max_steps={limit}")
    assert not Path("run/results.json").exists()


def test_a_training_step_may_skip_some_batches(train):
    train(partial(SkipsBatches, first_with_loss=2), "trainer.max_steps=3")
    assert len(column("run", "train/loss")) == 1


def test_a_run_of_no_steps_works_with_one_cycle(train):
    assert train(OneCycle, "trainer.max_steps=0")["train/steps"] == 0


def test_a_broken_encoder_stops_the_run_before_training(train, caplog):
    class Unfinished(wicexp.TorchEncoder):
        pass

    class NoForward(Masked):
        def encoder(self):
            return Unfinished(self.embedding, self.vocabulary, wicexp.Tokenizer())

    with pytest.raises(wicexp.WicexpError, match="has no method forward"):
        train(NoForward, "trainer.max_steps=2")
    assert not Path("run/checkpoints").exists()
    assert "to_folder" not in caplog.text


def test_an_encoder_may_use_an_attribute_that_training_sets(train):
    class Late(Masked):
        def on_train_end(self):
            self.final_embedding = self.embedding

        def encoder(self):
            return WordVectors(self.final_embedding, self.vocabulary)

    assert train(Late, "trainer.max_steps=1")["train/steps"] == 1


@pytest.mark.parametrize(("model", "warns"), [(OneCycle, True), (ConstantRate, False)])
def test_a_time_limit_that_cuts_a_schedule_short_gives_a_warning(train, caplog, monkeypatch, model, warns):
    clock = itertools.count()
    monkeypatch.setattr("wicexp.training.control.monotonic", lambda: next(clock))
    train(model, "trainer.max_steps=20", "trainer.max_time=00:00:00:03")
    assert ("at step 3 of 20, which cut the model's own learning-rate schedule short" in caplog.text) == warns


@pytest.mark.parametrize("callback", ["early_stopping", "model_checkpoint"])
def test_a_callback_that_monitors_a_missing_metric_names_its_setting(train, callback):
    with pytest.raises(wicexp.WicexpError, match=rf"Set callbacks\.{callback}\.monitor to a metric"):
        train(Validating, "trainer.max_steps=2", "trainer.val_check_interval=1", f"callbacks={callback}")


def test_a_metric_logged_without_a_batch_size_is_weighted_by_words(train, corpus_folder, recwarn):
    settings = ["data.valid_fraction=0.5", "data.valid_tokens=100000"]
    metrics = train(Watched, "trainer.max_steps=0", *settings)
    corpus = wicexp.prepare(*OWN_MODEL, f"data.path={corpus_folder}", *settings)
    sizes = [len(item.batch.words) for item in wicexp.CorpusDataModule(corpus).validation_batches()]
    assert len(set(sizes)) > 1
    assert metrics["val_words"] == pytest.approx(sum(size**2 for size in sizes) / sum(sizes))
    assert [warning for warning in recwarn if "batch_size" in str(warning.message)] == []


@pytest.mark.parametrize(
    ("model", "settings", "norm"),
    [(Watched, [], "None"), (Watched, ["trainer.gradient_clip_val=1.0"], "1.0"), (WatchedWithRunOptimizer, [], "1.0")],
    ids=["own optimiser", "asked for", "the run's optimiser"],
)
def test_a_modules_own_optimiser_is_clipped_only_on_request(train, model, settings, norm):
    train(model, "trainer.max_steps=1", *settings)
    assert Path("clip.txt").read_text() == norm


def test_a_run_that_began_with_the_earlier_defaults_resumes_with_them(train):
    train(Watched, "trainer.max_steps=1", "trainer.gradient_clip_val=1.0", "trainer.val_check_interval=2000")
    Path("clip.txt").unlink()
    assert train(Watched, "trainer.max_steps=2")["train/steps"] == 2
    assert Path("clip.txt").read_text() == "1.0"


def test_manual_optimisation_takes_one_step_a_batch_and_resumes_exactly(train, interrupt_at):
    train(TwoManualOptimizers, "trainer.max_steps=5", run_dir="whole")
    interrupt_at(3)
    with pytest.raises(Interrupted):
        train(TwoManualOptimizers, "trainer.max_steps=5")
    train(TwoManualOptimizers, "trainer.max_steps=5")
    assert column("run", "step") == [1, 2, 3, 4, 5]
    assert same_weights("run", "whole")


@pytest.mark.parametrize(
    ("settings", "steps"),
    [([], [3, 4, 6, 8, 9]), (["trainer.val_check_interval=4"], [4, 8]), (["trainer.check_val_every_n_epoch=2"], [6])],
    ids=["default", "interval", "epochs"],
)
def test_a_module_also_validates_after_each_epoch_unless_an_interval_is_set(train, monkeypatch, settings, steps):
    monkeypatch.setattr("wicexp.training.schedule.DEFAULT_VALIDATION_STEPS", 4)
    epochs = ["trainer.max_epochs=3", "trainer.limit_train_batches=6", "trainer.accumulate_grad_batches=2"]
    train(Watched, *epochs, *settings)
    validated = [int(row["step"]) for row in table("run/metrics.csv") if row["val_words"]]
    assert validated == [*steps, 9]  # The last validation follows the training.


def test_a_network_that_is_handed_over_trains_in_training_mode(train):
    class Wrapper(Masked):
        def __init__(self, corpus, dropout):
            super().__init__(corpus)
            self.dropout = dropout

        def training_step(self, item):
            assert self.dropout.training
            return super().training_step(item)

    assert train(partial(Wrapper, dropout=torch.nn.Dropout()), "trainer.max_steps=1")["train/steps"] == 1
