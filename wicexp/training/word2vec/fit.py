"""word2vec by gensim, on the same shards and under the same limits as a biLM."""

import logging
import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from wicexp.config import TrainConfig
from wicexp.corpus.shards import Corpus
from wicexp.corpus.workers import usable_cores
from wicexp.encoders.static import StaticEncoder
from wicexp.errors import Interrupted, WicexpError
from wicexp.nn.batches import known
from wicexp.results import Record
from wicexp.text.vocabulary import UNK
from wicexp.training.checkpoints import AtomicCheckpointIO, checkpoint_path, newest_checkpoint
from wicexp.training.control import STOP_SIGNALS, Report, speed_metrics
from wicexp.training.history import MetricsFile
from wicexp.training.order import Order
from wicexp.training.schedule import Limits, rate_factor

log = logging.getLogger(__name__)

_EPOCHS = 5


class Word2VecFit:
    """A step hands gensim up to `data.batch_size` examples. Making one reads the run folder and changes nothing."""

    def __init__(self, config: TrainConfig, corpus: Corpus, folder: Path) -> None:
        self._config, self._corpus, self._folder = config, corpus, folder
        self._shards, weights = list(corpus.train.values()), [config.data.weights.get(n, 1) for n in corpus.train]
        examples = Order(self._shards, weights, 1, config.seed).examples_per_epoch
        steps = math.ceil(examples / config.data.batch_size)  # An epoch leaves out what does not fill a step.
        self._order = Order(self._shards, weights, examples // steps, config.seed)
        self.limits = Limits.of(config.trainer, self._order.steps_per_epoch, "sample" in corpus.train, _EPOCHS)
        self.checkpoint = newest_checkpoint(folder / "checkpoints")

    @property
    def is_done(self) -> bool:
        return self.limits.is_reached_by(self.checkpoint)

    def run(self, report: Report) -> tuple[StaticEncoder, Record]:
        config, vocabulary, model = self._config, self._corpus.vocabulary, self._model()
        step, tokens, seconds = self._restore(model)
        history, words = (
            MetricsFile(self._folder / "metrics.csv", "valid/perplexity", step),
            np.array(vocabulary.tokens, object),
        )
        log.info(f"{config.model.name}: {model.wv.vectors.size:,} parameters on {model.workers} threads")
        clock_zero, saved_at = monotonic() - seconds, seconds
        layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        with (
            tqdm(total=1.0, bar_format=layout, disable=None if config.trainer.enable_progress_bar else True) as bar,
            _noted_signals() as signals,
        ):
            while self.limits.progress(step, seconds) < 1:
                rows = np.random.default_rng([config.seed, step]).permutation(self._order.examples(step)).tolist()
                examples = [words[known(self._shards[shard][at], len(words))].tolist() for shard, at, _ in rows]
                rate = config.optimizer.lr * rate_factor(self.limits.progress(step + 0.5, seconds), config.optimizer)
                model.random = np.random.RandomState([config.seed, step])
                model.train(examples, total_examples=len(examples), epochs=1, start_alpha=rate, end_alpha=rate)
                step, tokens, seconds = step + 1, tokens + sum(map(len, examples)), monotonic() - clock_zero
                done = self.limits.progress(step, seconds)
                if done >= 1 or step % config.trainer.log_every_n_steps == 0:
                    for listener in (history.add, report):
                        listener(step, {"train/lr": rate, **speed_metrics(tokens, seconds)})
                if done >= 1 or signals or config.checkpoint.is_due(step, seconds - saved_at):
                    self._save(model, step, tokens, seconds)
                    saved_at = seconds
                    if signals:
                        message = f"Stopped and saved at step {step:,}. To go on, repeat the command with run_dir="
                        raise Interrupted(f"{message}{self._folder}", signals[0])
                bar.update(done - bar.n)
        vectors = np.zeros((len(vocabulary), config.model.width), np.float32)
        vectors[UNK:] = model.wv[vocabulary.tokens[UNK:]]
        if not np.isfinite(vectors).all():
            raise WicexpError("The vectors turned NaN or infinite. Try a lower optimizer.lr, in a new run_dir.")
        record = Record(
            "lm", {"objective": config.model.objective}, {"train/steps": step, **speed_metrics(tokens, seconds)}
        )
        return StaticEncoder(vectors, vocabulary, self._corpus.tokenizer, config.model.random_unknowns), record

    def _model(self) -> Any:
        from gensim.models import Word2Vec

        logging.getLogger("gensim").setLevel(logging.ERROR)  # It warns of a rate that is set from outside.
        config, settings = self._config, self._config.model
        model = Word2Vec(
            vector_size=settings.width,
            window=settings.window,
            sg=settings.objective == "skipgram",
            negative=settings.negatives,
            min_count=1,
            seed=config.seed,
            workers=1 if config.trainer.deterministic else usable_cores(),
        )
        counts = np.maximum(self._corpus.counts[UNK:], 1).tolist()
        model.build_vocab_from_freq(dict(zip(self._corpus.vocabulary.tokens[UNK:], counts, strict=True)))
        return model

    def _save(self, model: Any, step: int, tokens: int, seconds: float) -> None:
        io = AtomicCheckpointIO(self._config.checkpoint.keep)
        content = {"global_step": step, "callbacks": {"RunControl": {"tokens": tokens, "seconds": seconds}}}
        content["state_dict"] = {
            "words": torch.from_numpy(model.wv.vectors),
            "contexts": torch.from_numpy(model.syn1neg),
        }
        io.save_checkpoint(content, checkpoint_path(self._folder / "checkpoints", step))
        if io.error:
            raise WicexpError(f"{io.error} Free some space and repeat the command.")

    def _restore(self, model: Any) -> tuple[int, int, float]:
        if not self.checkpoint:
            return 0, 0, 0.0
        log.info(f"Going on from step {self.checkpoint.step:,}.")
        content = torch.load(self.checkpoint.path, weights_only=True)
        model.wv.vectors[:], model.syn1neg[:] = (content["state_dict"][name].numpy() for name in ("words", "contexts"))
        return self.checkpoint.step, content["callbacks"]["RunControl"]["tokens"], self.checkpoint.seconds


@contextmanager
def _noted_signals() -> Iterator[list[int]]:
    received: list[int] = []
    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {own: signal.signal(own, lambda number, frame: received.append(number)) for own in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
