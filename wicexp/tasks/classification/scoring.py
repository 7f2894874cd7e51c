"""Text classification over a frozen encoder, beside tf-idf."""

import hashlib
import logging
import shutil
import tempfile
from contextlib import suppress
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.errors import WicexpError
from wicexp.io.drafts import atomic_file
from wicexp.models.classifier import layer_file
from wicexp.models.classifier.classifier import Classifier
from wicexp.models.classifier.config import ClassifierConfig
from wicexp.models.classifier.layer_file import LayerFile
from wicexp.models.classifier.passages import text_layers, text_tokens
from wicexp.models.classifier.training import ClassifierTraining, Trained
from wicexp.models.custom.encoder import fingerprint
from wicexp.models.encoder import Encoder
from wicexp.results.predictions import SplitPredictions, rounded
from wicexp.results.records import Record, accuracy_metrics
from wicexp.tasks.base import Outcome, TaskContext
from wicexp.tasks.classification.baselines import TF_IDF, tf_idf
from wicexp.tasks.classification.files import Reviews

log = logging.getLogger(__name__)

_OPENING = 120
LogOdds = dict[str, NDArray[np.float64]]


class TextScorer:
    """The encoder reads each text once. The vectors of train and dev are kept on disk; those of test are not."""

    def __init__(self, reviews: Reviews, settings: ClassifierConfig, context: TaskContext) -> None:
        self._reviews, self._context, self._folder = reviews, context, context.paths.cache_folder / "texts"
        self._settings = ClassifierConfig(**{key.name: getattr(settings, key.name) for key in fields(ClassifierConfig)})
        name = getattr(settings, "name", "imdb")
        self._name = reviews.name if name == "imdb" else name

    def digest(self) -> str:
        return _digest(self._reviews.splits)

    def run(self, encoder: Encoder) -> Outcome:
        splits, trained = self._reviews.splits, self._train(self._stored(encoder))
        classifier = Classifier(trained.network, self._reviews.labels)
        log_odds = {"dev": trained.dev_log_odds}
        if "test" in splits:
            texts = splits["test"][0]
            scores = tqdm(classifier.log_odds(encoder, texts), "Testing", len(texts), leave=False, disable=None)
            log_odds["test"] = np.array(list(scores))
        mix = classifier.network.mix
        shares = zip(encoder.stacked_states, mix.s.softmax(0).tolist(), strict=True)
        learned = {f"mix/{layer}": share for layer, share in shares}
        learned |= {"mix/gamma": mix.gamma.item(), "train/epochs": trained.epoch}
        params = {"state": "mix", "classifier": "cnn", "seed": self._context.seed} | asdict(self._settings)
        records = [
            Record(self._name, params, self._accuracies(log_odds) | learned, chosen=True),
            Record(self._name, {"control": TF_IDF}, self._accuracies(self._baseline)),
        ]
        answers = {}
        for split, scored in log_odds.items():
            texts, truths = splits[split]
            systems, openings = [rounded(scored), rounded(self._baseline[split])], [text[:_OPENING] for text in texts]
            answers[split] = SplitPredictions(truths, systems, openings=openings, names=list(self._reviews.labels))
        return Outcome(records, predictions=answers, classifier=classifier)

    def _train(self, file: LayerFile) -> Trained:
        splits, context = self._reviews.splits, self._context
        labels, train = np.array(splits["train"][1] + splits["dev"][1]), len(splits["train"][1])
        training = ClassifierTraining(file, labels, train, self._settings, context.seed)
        with tempfile.TemporaryDirectory() as spare, file.path.open("rb") as vectors:
            # By the vectors too, since a run that is extended has another encoder than its earlier checkpoints had.
            checkpoints = (context.checkpoints or Path(spare)) / f"{self._name}-{_digest(vectors.read(1 << 16))[:8]}"
            return training.run(context.engine, checkpoints, context.run_folder or checkpoints, [self._report])

    def _report(self, step: int, metrics: dict[str, float]) -> None:
        if "valid/accuracy" in metrics:
            log.info(f"Step {step:,}: dev accuracy {metrics['valid/accuracy']:.2%}")
        if self._context.report:
            self._context.report(step, {f"classifier/{name}": value for name, value in metrics.items()})

    def _accuracies(self, log_odds: LogOdds) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for split, scores in log_odds.items():
            metrics |= accuracy_metrics(split, int(((scores > 0) == self._reviews.splits[split][1]).sum()), len(scores))
        return metrics

    def _stored(self, encoder: Encoder) -> LayerFile:
        texts = self._reviews.splits["train"][0] + self._reviews.splits["dev"][0]
        key = encoder.digest or fingerprint(encoder)
        path = self._folder / f"{_digest((layer_file.FORMAT, key, encoder.passage_length, texts))}.layers"
        file = LayerFile(
            path, list(map(len, text_tokens(encoder, texts))), len(encoder.stacked_states), encoder.layer_width
        )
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
