"""The release's modules and data modules took the whole config, and each way to train had a loop of its own."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from wicexp.corpus.shards import Corpus
from wicexp.encoders.base import Encoder, Tunable
from wicexp.nn.batches import spell_batch
from wicexp.nn.bilm import Architecture, SpelledBatch
from wicexp.results import Record
from wicexp.runs.training_data import labelled_pairs
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.training.base import Training
from wicexp.training.bilm import data as bilm_data
from wicexp.training.bilm import module as bilm_module
from wicexp.training.bilm.fit import BiLMTraining, module_arguments
from wicexp.training.checkpoints import newest_checkpoint
from wicexp.training.control import Report
from wicexp.training.engine import Engine
from wicexp.training.hardware import Hardware
from wicexp.training.pairs import data as pairs_data
from wicexp.training.pairs import module as pairs_module
from wicexp.training.pairs.fit import PairTraining
from wicexp.training.schedule import Limits
from wicexp.training.steps import StepDataModule
from wicexp.training.word2vec.fit import Word2VecTraining

USUAL_EPOCHS = PairTraining.usual_epochs


def spelled_batch(tokens: Any, targets: Any, sizes: Any, architecture: Architecture) -> SpelledBatch:
    return spell_batch(tokens, targets, sizes, architecture.spell)


class _Endless(StepDataModule):
    def setup(self, stage: str) -> None:
        """The config has said it all."""

    def train_dataloader(self) -> Iterator[Any]:
        for step in count(self.first_step):
            yield from self.ready_batches(step)


class CorpusDataModule(_Endless, bilm_data.CorpusDataModule):
    def __init__(self, corpus: Corpus, config: Any, ranks: int) -> None:
        bilm_data.CorpusDataModule.__init__(self, corpus, config.data.batch_size, config.seed, config.data.weights)
        self.share_between(ranks, config.trainer.accumulate_grad_batches)
        model, shape = config.model, Architecture.of(config.model, len(corpus.vocabulary))
        self.serve(model.negatives if model.softmax == "sampled" else None, shape.spell if shape.filters else None)


class PairDataModule(_Endless, pairs_data.PairDataModule):
    def __init__(self, benchmark: Benchmark, config: Any, ranks: int) -> None:
        train, dev = labelled_pairs(config, [benchmark])
        pairs_data.PairDataModule.__init__(
            self, train, dev, config.data.batch_size, config.data.max_length, config.seed
        )
        self.share_between(ranks, config.trainer.accumulate_grad_batches)


class LanguageModel(bilm_module.LanguageModel):
    def __init__(self, config: Any, corpus: Corpus) -> None:
        super().__init__(corpus, **module_arguments(config.model, config.training_context()))


class PairTuner(pairs_module.PairTuner):
    def __init__(self, tunable: Tunable, state: str, sources: int, config: Any) -> None:
        super().__init__(tunable, state, sources, config.optimizer.lr)


class Loop(ABC):
    def __init__(self, config: Any, hardware: Hardware, folder: Path, steps_per_epoch: int, limits: Limits) -> None:
        self.limits, self.checkpoint = limits, newest_checkpoint(folder / "checkpoints")

    @property
    def is_done(self) -> bool:
        return self.limits.is_reached_by(self.checkpoint)

    @abstractmethod
    def run(self, report: Report | None) -> tuple[Encoder, Record]: ...

    def follow(self) -> None:
        self.run(None)


class _OnTheEngine(Loop):
    def __init__(self, training: Training, config: Any, hardware: Hardware, folder: Path) -> None:
        self._training, self._metrics = training, folder / "metrics.csv"
        self._engine = Engine(training, config.engine, hardware, folder / "checkpoints")
        self.limits, self.checkpoint = self._engine.limits, self._engine.checkpoint
        self.sources, self.digests = training.sources, training.facts

    def run(self, report: Report | None) -> tuple[Encoder, Record]:
        trained = self._engine.run(self._metrics, [report]) if report else self._engine.run(None)
        return self._training.result(*trained)

    def follow(self) -> None:
        self._engine.follow()


class Fit(_OnTheEngine):
    def __init__(self, config: Any, corpus: Corpus, hardware: Hardware, folder: Path) -> None:
        super().__init__(BiLMTraining(config.model, config.training_context(), corpus), config, hardware, folder)


class FineTune(_OnTheEngine):
    def __init__(self, config: Any, benchmark: Benchmark, hardware: Hardware, folder: Path) -> None:
        context = replace(config.training_context(lambda: labelled_pairs(config, [benchmark])), run_folder=folder)
        super().__init__(PairTraining(config.model.name, context), config, hardware, folder)


class Word2VecFit(_OnTheEngine):
    def __init__(self, config: Any, corpus: Corpus, folder: Path) -> None:
        training = Word2VecTraining(config.model, config.training_context(), corpus)
        super().__init__(training, config, Hardware.choose(config.engine.trainer), folder)
