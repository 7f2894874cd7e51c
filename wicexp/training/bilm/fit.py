"""Train a biLM on a prepared corpus."""

from pathlib import Path

import torch

from wicexp.config import TrainConfig
from wicexp.corpus.shards import Corpus
from wicexp.encoders.bilm import BiLMEncoder
from wicexp.nn.bilm import perplexity_name
from wicexp.results import Record
from wicexp.training.bilm.data import CorpusDataModule
from wicexp.training.bilm.module import LanguageModel
from wicexp.training.control import Report
from wicexp.training.hardware import Hardware
from wicexp.training.loop import Loop, quieten_lightning
from wicexp.training.schedule import Limits

__all__ = ["Fit", "quieten_lightning"]

_BATCHES_IN_A_CHECK = 4


class Fit(Loop):
    def __init__(self, config: TrainConfig, corpus: Corpus, hardware: Hardware, folder: Path) -> None:
        self._corpus, self._data = corpus, CorpusDataModule(corpus, config, hardware.ranks)
        steps = self._data.order.steps_per_epoch
        super().__init__(config, hardware, folder, steps, Limits.of(config.trainer, steps, "sample" in corpus.train))

    def run(self, report: Report | None) -> tuple[BiLMEncoder, Record]:
        config, corpus = self._config, self._corpus
        self._data.first_step = self._first_step
        torch.manual_seed(config.seed)
        module, watched = LanguageModel(config, corpus), f"valid/{perplexity_name(config.model.objective)}"
        batches = _BATCHES_IN_A_CHECK if any(map(len, corpus.valid.values())) else 0
        metrics = self._train(module, self._data, report, watched, batches)
        encoder = BiLMEncoder(module.network, corpus.vocabulary, corpus.tokenizer, config.data.max_length)
        return encoder, Record("lm", {"objective": config.model.objective}, metrics)
