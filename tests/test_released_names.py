"""Programs written against the release, through its import paths and signatures."""

import importlib
import pickle
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from support import QUIET, results, same_weights, succeed, weights

from wicexp._released.moved import MODULES, NAMES


def test_every_entry_of_the_table_leads_somewhere():
    for old, new in MODULES.items():
        home = importlib.import_module(f"wicexp.{new}")
        defined = [name for name, value in vars(home).items() if getattr(value, "__module__", None) == home.__name__]
        moved = [name for name in defined if name not in NAMES.get(old, ())]
        assert all(getattr(importlib.import_module(f"wicexp.{old}"), name) is getattr(home, name) for name in moved)
    for old, names in NAMES.items():
        assert all(hasattr(importlib.import_module(f"wicexp.{old}"), name) for name in names)
    with pytest.raises(ImportError):
        from wicexp.config import never_there  # noqa: F401


def test_an_old_pickle_and_an_old_attribute_path_find_their_class():
    import wicexp

    assert pickle.loads(b"cwicexp.data.pairs\nUse\n.") is wicexp.data.pairs.Use is wicexp.Use


def test_the_released_loop_trains_what_the_command_does(tiny, trained):
    from wicexp.data.corpus.prepare import prepare
    from wicexp.data.corpus.sources import find_sources
    from wicexp.data.module import CorpusDataModule
    from wicexp.training.fit import Fit

    from wicexp.commands.compose import train_config
    from wicexp.training.hardware import Hardware

    config = train_config([*tiny, "trainer.max_steps=30"])
    corpus, reports = prepare(find_sources(config.data, config), config.data, config.cache_folder), []
    encoder, _ = Fit(config, corpus, Hardware.choose(config.trainer), Path()).run(lambda *row: reports.append(row))
    assert torch.equal(encoder.network.embedding, weights(trained)["embedding"]) and reports[-1][0] == 30
    data = CorpusDataModule(corpus, config, 1)
    assert len(list(islice(data.train_dataloader(), 2 * data.order.steps_per_epoch))) == 2 * data.order.steps_per_epoch


def test_the_released_modules_train_under_a_trainer_with_the_released_control(tiny):
    from pytorch_lightning import Trainer
    from wicexp.data.module import CorpusDataModule
    from wicexp.training.language_model import LanguageModel

    import wicexp
    from wicexp.commands.compose import train_config
    from wicexp.training.checkpoints import AtomicCheckpointIO
    from wicexp.training.control import RunControl
    from wicexp.training.schedule import Limits

    config, corpus, io, losses = train_config(tiny), wicexp.prepare(*tiny), AtomicCheckpointIO(1), []
    control = RunControl(config, Limits(40, None), Path("kept"), io, lambda _, row: losses.append(row["train/loss"]))
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "limit_val_batches": 0}
    trainer = Trainer(accelerator="cpu", max_epochs=-1, callbacks=[control], plugins=[io], **quiet)
    trainer.fit(LanguageModel(config, corpus), CorpusDataModule(corpus, config, 1))
    assert losses[1] < losses[0] and [path.name for path in Path("kept").iterdir()] == ["step-000000040.ckpt"]


def test_released_configs_run_the_released_jobs(trained, capsys):
    from wicexp.config import EvaluateConfig, LoggerConfig, ModelConfig, Places, TaskConfig
    from wicexp.data.benchmarks import load_benchmark
    from wicexp.tasks.choose import make_task

    from wicexp.commands.evaluate import evaluate
    from wicexp.nn.bilm import Architecture

    task, logger = TaskConfig("sample_pairs", None, None, True), LoggerConfig("none", "wicexp", None, "auto")
    config = EvaluateConfig(None, None, True, "run", 0, task, logger, "all", "all", "auto", str(trained), report=False)
    evaluate(config)
    assert "Saved in run" in capsys.readouterr().out and results("run") == results(trained)[1:]
    assert list(load_benchmark(replace(task, test=False), Places(None, None, True)).splits) == ["train", "dev"]
    assert make_task(config).benchmark.name == "sample_pairs" and isinstance(task, TaskConfig)
    assert Architecture.of(ModelConfig("mine", "joint", 4, 8), 9).cells == 8
    assert ModelConfig("word2vec", "cbow", 4).is_word2vec


def test_the_released_classifier_functions_learn():
    from pytorch_lightning import Trainer
    from wicexp.config import TaskConfig
    from wicexp.data.layer_file import LayerFile
    from wicexp.training.classifier import TextClassifier, Texts, train_classifier

    from wicexp.nn.heads import TextCnn

    labels, random = np.arange(120) % 2 == 0, np.random.default_rng(0)
    file, task = (
        LayerFile(Path("layers"), [5] * 120, 1, 4),
        TaskConfig("imdb", None, None, True, batch_size=10, lr=0.05),
    )
    file.write(random.normal(4 * label * np.eye(4)[0], 1, (1, 5, 4)).astype(np.float32) for label in labels)
    assert max(train_classifier(file, labels, 100, task, 0, torch.device("cpu")).accuracies) > 0.85
    dev = Texts(file, np.arange(100, 120), labels, 10)
    module = TextClassifier(TextCnn(1, 4, [1], 8), task, dev)
    trainer = Trainer(accelerator="cpu", max_epochs=5, barebones=True)
    trainer.fit(module, Texts(file, np.arange(100), labels, 10, random), dev)
    assert max(module.accuracies) > 0.85


def test_files_without_a_target_and_keys_with_a_plus_still_work(tiny, trained):
    Path("conf/task").mkdir(parents=True)
    Path("conf/model").mkdir()
    Path("conf/task/mine.yaml").write_text("name: sample_pairs\n")
    Path("conf/model/mine.yaml").write_text(
        "# @package _global_\nmodel: {name: mine, objective: joint, width: 64, cells: 128, layers: 2, tied: true}\n"
        "optimizer: {lr: 0.004, embedding_lr: 0.35, softmax_lr: 0.35, damping: 0.03, warmup: 0.02, decay: 0.7}\n"
    )
    arguments = [*tiny, "--config-dir", "conf", "model=mine", "task=mine", "trainer.max_steps=30", "+task.folds=3"]
    assert "task.epochs has no effect" in succeed("train", *arguments, "+task.epochs=3", "run_dir=run").err
    assert same_weights("run", trained) and results("run")[1:] == results(trained)[1:]
    succeed(
        "evaluate", f"model_dir={trained}", "task.name=sample_pairs", "logger.name=none", *QUIET[1:], "run_dir=named"
    )
    assert results("named") == results(trained)[1:]
