"""Train word2vec by gensim, on the same shards and under the same engine as a biLM."""

from pytorch_lightning import LightningModule
from typing_extensions import override

from wicexp.components.checks import require_memory
from wicexp.data.corpus.workers import usable_cores
from wicexp.models.pretraining.training import prepare_run_corpus
from wicexp.models.static.config import Word2VecConfig
from wicexp.models.static.datamodule import Word2VecDataModule
from wicexp.models.static.encoder import StaticEncoder
from wicexp.models.static.lightning_module import Word2VecLightningModule
from wicexp.results.records import Record
from wicexp.training.trainable import Training, TrainingContext


class Word2VecTraining(Training):
    """Training of word2vec, without validation. Runs are reproducible only under `trainer.deterministic`."""

    watched = "valid/perplexity"
    default_epochs = 5
    batches_in_a_check = 0

    def __init__(self, config: Word2VecConfig, context: TrainingContext) -> None:
        self.name = config.name
        self._config = config
        self._context = context
        self._corpus = prepare_run_corpus(context)
        require_memory(len(self._corpus.vocabulary) * config.width, "model.width")
        self.sources = list(self._corpus.train)
        self.data = Word2VecDataModule(self._corpus, context.data.batch_size, context.seed, context.data.weights)
        self.fingerprints = {"the corpus": self._corpus.info["digest"]}

    @override
    def module(self) -> Word2VecLightningModule:
        context = self._context
        workers = 1 if context.trainer.deterministic else usable_cores()
        return Word2VecLightningModule(self._corpus, self._config, context.optimizer.lr, context.seed, workers)

    @override
    def result(self, module: LightningModule, metrics: dict[str, float]) -> tuple[StaticEncoder, Record]:
        assert isinstance(module, Word2VecLightningModule)
        return module.encoder(), Record("lm", {"objective": self._config.objective}, metrics)
