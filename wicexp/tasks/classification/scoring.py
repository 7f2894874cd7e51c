"""Train a text classifier over a frozen encoder, and score dev and test with it."""

import logging
import shutil
import tempfile
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from wicexp.errors import WicexpError
from wicexp.models.classifier import layer_file
from wicexp.models.classifier.classifier import Classifier
from wicexp.models.classifier.config import ClassifierConfig
from wicexp.models.classifier.layer_file import LayerFile
from wicexp.models.classifier.passages import text_layers, text_tokens
from wicexp.models.classifier.training import ClassifierTraining, Trained
from wicexp.models.custom.encoder import digest_of
from wicexp.models.encoder import Encoder
from wicexp.results.predictions import rounded
from wicexp.results.records import Params
from wicexp.tasks.classification.dataset import CACHE_SUBFOLDER, TextDataset, content_digest
from wicexp.tasks.context import TaskContext
from wicexp.tasks.scores import Scores

log = logging.getLogger(__name__)

_HASHED_VECTOR_BYTES = 65_536
"""How many bytes at the start of a file of vectors are hashed, to tell one encoder's file from another's."""


class TextScorer:
    """Trains and scores one classifier. Each text is encoded once, and train and dev vectors are kept on disk."""

    def __init__(self, name: str, dataset: TextDataset, config: ClassifierConfig, context: TaskContext) -> None:
        self._name = name
        self._dataset = dataset
        self._config = config
        self._context = context
        self._cache = context.paths.cache_folder / CACHE_SUBFOLDER

    def train_and_score(self, encoder: Encoder) -> tuple[Classifier, Scores]:
        """Return the classifier of the epoch that was selected on dev, and its log-odds on dev and test."""
        trained = self._train(self._encode_train_and_dev(encoder))
        classifier = Classifier(trained.network, self._dataset.label_names)
        log_odds = {"dev": rounded(trained.dev_log_odds)}
        if "test" in self._dataset.splits:
            texts = self._dataset.splits["test"].texts
            test_log_odds = classifier.log_odds(encoder, texts)
            progress = tqdm(test_log_odds, desc="Testing", total=len(texts), leave=False, disable=None)
            log_odds["test"] = rounded(np.array(list(progress)))
        return classifier, Scores(self._params(), log_odds, metrics=_learned_metrics(trained, encoder))

    def _params(self) -> Params:
        """Return the classifier's settings, as the params of its record."""
        config = self._config
        return {
            "state": "mix",
            "classifier": "cnn",
            "seed": self._context.seed,
            "widths": config.widths,
            "filters": config.filters,
            "dropout": config.dropout,
            "lr": config.lr,
            "lr_decay": config.lr_decay,
            "batch_size": config.batch_size,
            "epochs": config.epochs,
            "patience": config.patience,
        }

    def _train(self, file: LayerFile) -> Trained:
        """Train the classifier on the stored vectors, and resume from a checkpoint if there is one."""
        context = self._context
        train = self._dataset.splits["train"]
        dev = self._dataset.splits["dev"]
        labels = np.array(train.labels + dev.labels)
        training = ClassifierTraining(file, labels, len(train.labels), self._config, context.seed)
        # The checkpoint folder's name includes a hash of the vectors, since extending a run changes the encoder.
        with file.path.open("rb") as vectors:
            vectors_digest = content_digest(vectors.read(_HASHED_VECTOR_BYTES))[:8]
        with tempfile.TemporaryDirectory() as temporary_folder:
            parent_folder = context.checkpoints or Path(temporary_folder)
            checkpoints = parent_folder / f"{self._name}-{vectors_digest}"
            run_folder = context.run_folder or checkpoints
            return training.run(context.engine, checkpoints, run_folder, [self._report])

    def _report(self, step: int, metrics: dict[str, float]) -> None:
        if "valid/accuracy" in metrics:
            log.info(f"Step {step:,}: dev accuracy {metrics['valid/accuracy']:.2%}")
        if self._context.report:
            self._context.report(step, {f"classifier/{name}": value for name, value in metrics.items()})

    def _encode_train_and_dev(self, encoder: Encoder) -> LayerFile:
        """Return the file of every layer's vectors for train and then dev, after writing it if the cache lacks it."""
        texts = self._dataset.splits["train"].texts + self._dataset.splits["dev"].texts
        digest = content_digest((layer_file.FORMAT, digest_of(encoder), encoder.passage_length, texts))
        path = self._cache / f"{digest}.layers"
        lengths = [len(tokens) for tokens in text_tokens(encoder, texts)]
        file = LayerFile(path, lengths, len(encoder.stacked_states), encoder.layer_width)
        try:
            self._cache.mkdir(parents=True, exist_ok=True)
            lock = FileLock(path.with_suffix(".lock")).acquire()
        except OSError as error:
            raise WicexpError(f"Cannot write to {self._cache}: {error.strerror}. Give another cache_dir.") from error
        with lock:
            # Without a digest, nothing shows that the file has this encoder's vectors.
            is_reusable = file.is_whole and bool(encoder.digest)
            if not is_reusable:
                self._make_room(file)
                layers = text_layers(encoder, text_tokens(encoder, texts))
                file.write(tqdm(layers, desc="Encoding", total=len(texts), leave=False, disable=None))
        return file

    def _make_room(self, file: LayerFile) -> None:
        """Delete any partial copies of the file that a killed job left, and check that the disk has room."""
        for draft in self._cache.glob(f".{file.path.name}.*.tmp"):
            draft.unlink()
        size_message = f"The vectors of {file.lengths.sum():,} words take {file.size / 1e9:.2f} GB in {self._cache}"
        free_bytes = shutil.disk_usage(self._cache).free
        if file.size > free_bytes:
            raise WicexpError(
                f"{size_message}, which has {free_bytes / 1e9:.2f} GB free. Give a cache_dir with more room."
            )
        log.info(f"{size_message}. They serve later runs with this model, and can be deleted between runs.")


def _learned_metrics(trained: Trained, encoder: Encoder) -> dict[str, float]:
    """Return each layer's share in the scalar mix, the mix's scale, and the epoch that was selected."""
    mix = trained.network.mix
    shares = mix.s.softmax(dim=0).tolist()  # `s` holds the layers' logits, as in the ELMo paper.
    metrics = {f"mix/{layer}": share for layer, share in zip(encoder.stacked_states, shares, strict=True)}
    metrics["mix/gamma"] = mix.gamma.item()
    metrics["train/epochs"] = trained.epoch
    return metrics
