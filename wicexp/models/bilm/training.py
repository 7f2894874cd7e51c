"""Train a biLM on a corpus, from scratch or starting from a saved biLM."""

import logging
import math
from typing import Any

import torch
from typing_extensions import override

from wicexp.data.corpus.shards import Corpus
from wicexp.models import store
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.bilm.encoder import BiLMEncoder
from wicexp.models.bilm.lightning_module import LanguageModel
from wicexp.models.bilm.network import perplexity_name
from wicexp.models.pretraining.training import CorpusTraining, prepare_run_corpus
from wicexp.nn.devices import full_precision
from wicexp.results.records import Record
from wicexp.training.trainable import TrainingContext

log = logging.getLogger(__name__)


class BiLMTraining(CorpusTraining):
    """The pretraining of a biLM. With `model_dir`, training starts from that model's weights and vocabulary.

    The speed benchmarks pass a `corpus` that they have prepared. Otherwise the corpus is prepared from the settings.
    """

    def __init__(self, config: BiLMConfig, context: TrainingContext, corpus: Corpus | None = None) -> None:
        self._config = config
        self._context = context
        self._pretrained: BiLMEncoder | None = None
        model_fingerprints = {}
        if context.model_dir:
            folder = store.fetch_model(context.model_dir, context.paths)
            store.refuse_overlap(folder, context.run_folder)
            pretrained = store.load_encoder(folder)
            assert isinstance(pretrained, BiLMEncoder)
            self._pretrained = pretrained
            model_fingerprints["the model"] = store.encoder_digest(folder, pretrained)
            corpus = prepare_run_corpus(context, words=(pretrained.vocabulary, pretrained.tokenizer))
            log.info(f"The vocabulary of {context.model_dir} covers {corpus.coverage:.1%} of this corpus's words.")
        super().__init__(config.name, corpus or prepare_run_corpus(context), context)
        config.require_memory(len(self.corpus.vocabulary))
        self.fingerprints |= model_fingerprints
        self.watched = f"valid/{perplexity_name(config.objective)}"

    @override
    def module(self) -> LanguageModel:
        config = self._config
        optimizer = self._context.optimizer
        embedding_settings: dict[str, Any] = optimizer.embedding_settings()
        torch.manual_seed(self._context.seed)
        module = LanguageModel(
            self.corpus,
            objective=config.objective,
            width=config.width,
            cells=config.cells,
            layers=config.layers,
            tied=config.tied,
            softmax=config.softmax,
            negatives=config.negatives,
            dense=config.dense,
            dropout=config.dropout,
            filter_widths=config.filter_widths,
            filters=config.filters,
            characters=config.characters,
            character_width=config.character_width,
            optimizer=optimizer.component or optimizer.name,
            lr=optimizer.lr,
            kernel=self._context.trainer.kernel,
            **embedding_settings,
        )
        if self._pretrained:
            module.network.load_state_dict(self._pretrained.network.state_dict())
        return module

    @override
    def result(self, module: LanguageModel, metrics: dict[str, float]) -> tuple[BiLMEncoder, Record]:
        if self._pretrained:
            metrics = metrics | {"train/vocabulary_coverage": self.corpus.coverage}
            has_validated_on_all = self.watched in metrics and self._context.trainer.limit_val_batches is None
            if has_validated_on_all:
                metrics[f"{self.watched}_before"] = self._validation_perplexity(self._pretrained)
        return module.encoder(), Record("lm", {"objective": self._config.objective}, metrics)

    def _validation_perplexity(self, encoder: BiLMEncoder) -> float:
        """Return the encoder's perplexity on the corpus's whole validation split."""
        total = 0.0
        predictions = 0
        with torch.no_grad(), full_precision(encoder.network.device):
            for item in self.data.validation_batches():
                loss, count = encoder.network.loss(item.batch)
                total += float(loss)
                predictions += count
        return math.exp(total / predictions)
