"""Train a biLM on a corpus, from scratch or from a trained one."""

import logging
import math
from dataclasses import asdict
from typing import Any

import torch

from wicexp.data.corpus.shards import Corpus
from wicexp.models import store
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.bilm.encoder import BiLMEncoder
from wicexp.models.bilm.lightning_module import LanguageModel
from wicexp.models.bilm.network import perplexity_name
from wicexp.models.pretraining.training import CorpusTraining, prepared_corpus
from wicexp.nn.devices import full_precision
from wicexp.results.records import Record
from wicexp.training.trainable import TrainingContext

log = logging.getLogger(__name__)


class BiLMTraining(CorpusTraining):
    def __init__(self, model: BiLMConfig, context: TrainingContext, corpus: Corpus | None = None) -> None:
        self._model, self._context, self._start = model, context, None
        if context.model_dir:
            folder = store.find_model(context.model_dir)
            store.refuse_overlap(folder, context.run_folder)
            self._start = start = store.load_encoder(folder)
            assert isinstance(start, BiLMEncoder)
            corpus = prepared_corpus(context, (start.vocabulary, start.tokenizer))
            log.info(f"The vocabulary of {context.model_dir} covers {corpus.coverage:.1%} of this corpus's words.")
        super().__init__(model.name, corpus or prepared_corpus(context), context)
        model.require_memory(len(self.corpus.vocabulary))
        self.watched = f"valid/{perplexity_name(model.objective)}"
        if self._start:
            self.fingerprints["the model"] = store.encoder_digest(folder, self._start)

    def module(self) -> LanguageModel:
        torch.manual_seed(self._context.seed)
        module = LanguageModel(self.corpus, **module_arguments(self._model, self._context))
        if isinstance(self._start, BiLMEncoder):
            module.network.load_state_dict(self._start.network.state_dict())
        return module

    def result(self, module: Any, metrics: dict[str, float]) -> tuple[BiLMEncoder, Record]:
        if isinstance(self._start, BiLMEncoder):
            metrics = metrics | {"train/vocabulary_coverage": self.corpus.coverage}
            if self.watched in metrics and self._context.trainer.limit_val_batches is None:
                metrics[f"{self.watched}_before"] = self._perplexity_of(self._start)
        return module.encoder(), Record("lm", {"objective": self._model.objective}, metrics)

    def _perplexity_of(self, encoder: BiLMEncoder) -> float:
        with torch.no_grad(), full_precision(encoder.network.device):
            sums = [encoder.network.loss(item.batch) for item in self.data.validation_batches()]
        return math.exp(sum(float(loss) for loss, _ in sums) / sum(count for _, count in sums))


def module_arguments(model: BiLMConfig, context: TrainingContext) -> dict[str, Any]:
    shape, rates = {key: value for key, value in asdict(model).items() if key != "name"}, context.optimizer
    learning = {key: getattr(rates, key) for key in ("lr", "embedding_lr", "softmax_lr", "damping")}
    return shape | learning | {"optimizer": rates.part or rates.name, "kernel": context.trainer.kernel}
