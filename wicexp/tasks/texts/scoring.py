"""Text classification over a frozen encoder, beside tf-idf."""

import hashlib
import logging
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.classifier import Classifier
from wicexp.config import TaskConfig
from wicexp.encoders.base import Encoder
from wicexp.encoders.passages import text_layers, text_tokens
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_file
from wicexp.results import Record, accuracy_metrics
from wicexp.tasks.base import Outcome
from wicexp.tasks.pairs.controls import TF_IDF, tf_idf
from wicexp.tasks.predictions import Answers, rounded
from wicexp.tasks.texts.reviews import Reviews
from wicexp.training.texts import layer_file
from wicexp.training.texts.layer_file import LayerFile
from wicexp.training.texts.module import train_classifier

log = logging.getLogger(__name__)

_SETTINGS = ("widths", "filters", "dropout", "lr", "lr_decay", "batch_size", "epochs", "patience")
_OPENING = 120
LogOdds = dict[str, NDArray[np.float64]]


class ClassificationTask:
    """The encoder reads each text once. The vectors of train and dev are kept on disk; those of test are not."""

    def __init__(self, reviews: Reviews, task: TaskConfig, seed: int, cache: Path, gpu: int | None) -> None:
        """`gpu` is the one to use, if the machine has any."""
        self._device = torch.device("cpu" if gpu is None or not torch.cuda.is_available() else f"cuda:{gpu}")
        self._reviews, self._task, self._seed, self._folder = reviews, task, seed, cache / "texts"

    def digest(self) -> str:
        return _digest(self._reviews.splits)

    def run(self, encoder: Encoder) -> Outcome:
        splits = self._reviews.splits
        labels, train = np.array(splits["train"][1] + splits["dev"][1]), len(splits["train"][1])
        trained = train_classifier(self._stored(encoder), labels, train, self._task, self._seed, self._device)
        classifier = Classifier(trained.network.to(self._device), self._reviews.labels)
        log_odds = {"dev": trained.best_log_odds}
        if "test" in splits:
            texts = splits["test"][0]
            scores = tqdm(classifier.log_odds(encoder, texts), "Testing", len(texts), leave=False, disable=None)
            log_odds["test"] = np.array(list(scores))
        mix, name = classifier.network.mix, self._reviews.name
        learned = {
            f"mix/{layer}": share for layer, share in zip(encoder.layer_names, mix.s.softmax(0).tolist(), strict=True)
        }
        learned |= {"mix/gamma": mix.gamma.item(), "train/epochs": int(np.argmax(trained.accuracies)) + 1}
        params = {"state": "mix", "classifier": "cnn", "seed": self._seed} | {
            key: getattr(self._task, key) for key in _SETTINGS
        }
        records = [
            Record(name, params, self._accuracies(log_odds) | learned, chosen=True),
            Record(name, {"control": TF_IDF}, self._accuracies(self._baseline)),
        ]
        answers = {}
        for split, own in log_odds.items():
            texts, truths = splits[split]
            systems, openings = [rounded(own), rounded(self._baseline[split])], [text[:_OPENING] for text in texts]
            answers[split] = Answers(truths, systems, openings=openings, names=list(self._reviews.labels))
        return Outcome(records, predictions=answers, classifier=classifier)

    def _accuracies(self, log_odds: LogOdds) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for split, own in log_odds.items():
            metrics |= accuracy_metrics(split, int(((own > 0) == self._reviews.splits[split][1]).sum()), len(own))
        return metrics

    def _stored(self, encoder: Encoder) -> LayerFile:
        texts = self._reviews.splits["train"][0] + self._reviews.splits["dev"][0]
        path = self._folder / f"{_digest((layer_file.FORMAT, encoder.digest, encoder.passage_length, texts))}.layers"
        file = LayerFile(path, list(map(len, text_tokens(encoder, texts))), encoder.layers, encoder.layer_width)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(path.with_suffix(".lock")).acquire()
        except OSError as error:
            raise WicexpError(f"Cannot write to {self._folder}: {error.strerror}. Give another cache_dir.") from error
        with lock:
            if file.is_whole and encoder.digest:
                return file
            for draft in self._folder.glob(f".{path.name}.*.tmp"):  # Left by a job that was killed.
                draft.unlink()
            need = f"The vectors of {file.lengths.sum():,} words take {file.size / 1e9:.2f} GB in {self._folder}"
            if file.size > (free := shutil.disk_usage(self._folder).free):
                raise WicexpError(f"{need}, which has {free / 1e9:.2f} GB free. Give a cache_dir with more room.")
            log.info(f"{need}. They serve later runs with this model, and can be deleted between runs.")
            file.write(
                tqdm(
                    text_layers(encoder, text_tokens(encoder, texts)), "Encoding", len(texts), leave=False, disable=None
                )
            )
        return file

    @cached_property
    def _baseline(self) -> LogOdds:
        """It is the same for every encoder and seed, so it is kept in the cache."""
        path = self._folder / f"{self.digest()}.tf-idf.npz"
        with suppress(Exception), np.load(path) as saved:
            return dict(saved)
        log.info("Fitting tf-idf, to compare with.")
        log_odds = tf_idf(self._reviews.splits)
        with suppress(WicexpError), atomic_file(path) as file:
            np.savez(file, **log_odds)  # type: ignore[arg-type]
        return log_odds


def _digest(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:32]
