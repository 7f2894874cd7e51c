"""One training job, as every rank runs it: prepare, train, score, save."""

import json
import logging
import sys
from dataclasses import asdict

from omegaconf import OmegaConf

from wicexp.commands.compose import typed
from wicexp.commands.console import console
from wicexp.config import TrainConfig
from wicexp.corpus.prepare import prepare
from wicexp.corpus.sources import find_sources
from wicexp.encoders.bilm import BiLMEncoder
from wicexp.encoders.hf import HfEncoder
from wicexp.errors import WicexpError
from wicexp.runs.folder import RunFolder
from wicexp.store import save_model
from wicexp.tasks.base import Outcome, Task
from wicexp.tasks.choose import make_task
from wicexp.tasks.pairs.scoring import WicTask
from wicexp.training.bilm.fit import Fit
from wicexp.training.hardware import Hardware, global_rank
from wicexp.training.loop import Loop
from wicexp.training.pairs.fit import FineTune
from wicexp.training.schedule import Limits
from wicexp.training.word2vec.fit import Word2VecFit

log = logging.getLogger("wicexp.commands.job")

_Job = tuple[Loop | Word2VecFit, Task | None, list[str]]
"""What trains, what scores, and the names of what is trained on."""


def train(config: TrainConfig) -> None:
    is_main = global_rank() == 0
    if not is_main:
        logging.getLogger("wicexp").setLevel(logging.ERROR)
    folder, hardware = RunFolder("train", config), Hardware.choose(config.trainer)
    fit, task, sources = (_fine_tuning if config.model.is_tuned else _pretraining)(config, folder, hardware)
    if not _is_extended(folder, fit) and folder.is_finished:
        if is_main:
            folder.show_finished()
        return
    if not is_main and isinstance(fit, Loop):
        fit.follow()
        return
    with folder.claim(limits=asdict(fit.limits), sources="_".join(sources)) as tracker:
        encoder, record = fit.run(tracker.log_step)
        if isinstance(encoder, BiLMEncoder | HfEncoder):
            encoder.network.to(hardware.take_over())
        try:
            outcome = task.run(encoder) if task else Outcome([])
        except BaseException:
            save_model(folder.path / "model", encoder, None, folder.origin(record))
            log.info(f"Scoring did not finish. The model is in {folder.path / 'model'}, for wicexp evaluate.")
            raise
        for scored in outcome.records:
            record.metrics |= scored.metrics if scored.task == record.task else {}
        save_model(folder.path / "model", encoder, outcome.similarity, folder.origin(record), outcome.classifier)
        others = [scored for scored in outcome.records if scored.task != record.task]
        folder.finish([record, *others], tracker, outcome.predictions)


def _pretraining(config: TrainConfig, folder: RunFolder, hardware: Hardware) -> _Job:
    sources = find_sources(config.data, config)
    task = make_task(config) if global_rank() == 0 else None
    corpus = prepare(sources, config.data, config.cache_folder)
    log.info(corpus.summary())
    folder.require_same({"the corpus": corpus.info["digest"], "the number of processes": hardware.ranks})
    if not config.model.is_word2vec:
        return Fit(config, corpus, hardware, folder.path), task, list(corpus.train)
    if hardware.ranks > 1:
        raise WicexpError("word2vec trains in one process, on all its cores. Leave out trainer.devices.")
    return Word2VecFit(config, corpus, folder.path), task, list(corpus.train)


def _fine_tuning(config: TrainConfig, folder: RunFolder, hardware: Hardware) -> _Job:
    task = make_task(config, is_tuned=True)
    assert isinstance(task, WicTask)
    fit = FineTune(config, task.benchmark, hardware, folder.path)
    folder.require_same({**fit.digests, "the number of processes": hardware.ranks})
    return fit, task, fit.sources


def _is_extended(folder: RunFolder, fit: Loop | Word2VecFit) -> bool:
    if not folder.earlier or (before := Limits(**folder.earlier["limits"])) == fit.limits:
        return False
    if not fit.limits.extends(before) or fit.is_done:
        raise folder.refusal(f"{folder.changed_limits()}, and a limit can only grow")
    if folder.is_finished and before.steps != 0 and not fit.checkpoint:
        raise WicexpError(f"The run in {folder.path} has no checkpoint left to go on from. Give a new run_dir.")
    return True


if __name__ == "__main__":
    with console():
        train(typed(TrainConfig, OmegaConf.create(json.loads(sys.argv[1]))))
