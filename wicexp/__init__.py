"""Experiments on word meaning in context. docs/python.md describes every name here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wicexp.api.model import Model, load
from wicexp.api.verdicts import Verdict
from wicexp.components.registry import register
from wicexp.data.text.find_target import find_pair, find_use
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Pair, Use
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.results.records import Record
from wicexp.similarity.fitted import Similarity

if TYPE_CHECKING:
    from wicexp.data.corpus.shards import Corpus
    from wicexp.models.bilm.datamodule import CorpusDataModule
    from wicexp.models.bilm.lightning_module import LanguageModel
    from wicexp.nn.batches import make_batch
    from wicexp.results.metrics import Metric
    from wicexp.runs.job_results import Results
    from wicexp.runs.jobs import evaluate, prepare, sweep, train, write_report
    from wicexp.tasks.base import Outcome, Task
    from wicexp.tasks.classification.task import TextTask
    from wicexp.tasks.graded.task import GradedTask
    from wicexp.tasks.lexsub.task import SubstitutionTask
    from wicexp.tasks.lm.task import LanguageModelTask
    from wicexp.tasks.pairs.task import PairTask
    from wicexp.tasks.scores import Items, Scores
    from wicexp.tasks.usage_graphs.task import UsageGraphTask
    from wicexp.tasks.wsd.task import SenseTask
    from wicexp.training.steps import StepDataModule
    from wicexp.training.trainable import Trainable, Training

_WHEN_USED = {
    "data.corpus.shards": ["Corpus"],
    "runs.jobs": ["evaluate", "prepare", "sweep", "train", "write_report"],
    "results.metrics": ["Metric"],
    "nn.batches": ["make_batch"],
    "runs.job_results": ["Results"],
    "tasks.base": ["Outcome", "Task"],
    "tasks.graded.task": ["GradedTask"],
    "tasks.lexsub.task": ["SubstitutionTask"],
    "tasks.usage_graphs.task": ["UsageGraphTask"],
    "tasks.wsd.task": ["SenseTask"],
    "tasks.lm.task": ["LanguageModelTask"],
    "tasks.pairs.task": ["PairTask"],
    "tasks.scores": ["Items", "Scores"],
    "tasks.classification.task": ["TextTask"],
    "training.trainable": ["Trainable", "Training"],
    "models.bilm.datamodule": ["CorpusDataModule"],
    "models.bilm.lightning_module": ["LanguageModel"],
    "training.steps": ["StepDataModule"],
}
"""Hydra, PyTorch and Lightning take seconds to import."""

__all__ = [
    "Corpus",
    "CorpusDataModule",
    "Encoder",
    "GradedTask",
    "Items",
    "LanguageModel",
    "LanguageModelTask",
    "Metric",
    "Model",
    "Outcome",
    "Pair",
    "PairTask",
    "Record",
    "Results",
    "Scores",
    "SenseTask",
    "Similarity",
    "StepDataModule",
    "SubstitutionTask",
    "Task",
    "TextTask",
    "Tokenizer",
    "Trainable",
    "Training",
    "UsageGraphTask",
    "Use",
    "Verdict",
    "Vocabulary",
    "WicexpError",
    "evaluate",
    "find_pair",
    "find_use",
    "load",
    "make_batch",
    "prepare",
    "register",
    "sweep",
    "train",
    "write_report",
]


def __getattr__(name: str) -> Any:
    for module, names in _WHEN_USED.items():
        if name in names:
            return getattr(import_module(f"wicexp.{module}"), name)
    raise AttributeError(f"module wicexp has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
