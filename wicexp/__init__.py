"""Experiments on word meaning in context. docs/python.md describes every name here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wicexp.api import Model, load
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError
from wicexp.registry import register
from wicexp.results import Record
from wicexp.similarity.fitted import Similarity
from wicexp.text.focus import find_pair, find_use
from wicexp.text.tokenizer import Tokenizer
from wicexp.text.uses import Pair, Use
from wicexp.text.vocabulary import Vocabulary
from wicexp.verdicts import Verdict

if TYPE_CHECKING:
    from wicexp.corpus.shards import Corpus
    from wicexp.jobs import evaluate, prepare, sweep, train, write_report
    from wicexp.metrics import Metric
    from wicexp.nn.batches import make_batch
    from wicexp.runs.results import Results
    from wicexp.tasks.base import Outcome, Task
    from wicexp.tasks.graded.task import GradedTask
    from wicexp.tasks.lexsub.task import SubstitutionTask
    from wicexp.tasks.lm.task import LanguageModelTask
    from wicexp.tasks.pairs.task import PairTask
    from wicexp.tasks.scores import Items, Scores
    from wicexp.tasks.texts.task import TextTask
    from wicexp.tasks.usage_graphs.task import UsageGraphTask
    from wicexp.tasks.wsd.task import SenseTask
    from wicexp.training.base import Trainable, Training
    from wicexp.training.bilm.data import CorpusDataModule
    from wicexp.training.bilm.module import LanguageModel
    from wicexp.training.steps import StepDataModule

_WHEN_USED = {
    "corpus.shards": ["Corpus"],
    "jobs": ["evaluate", "prepare", "sweep", "train", "write_report"],
    "metrics": ["Metric"],
    "nn.batches": ["make_batch"],
    "runs.results": ["Results"],
    "tasks.base": ["Outcome", "Task"],
    "tasks.graded.task": ["GradedTask"],
    "tasks.lexsub.task": ["SubstitutionTask"],
    "tasks.usage_graphs.task": ["UsageGraphTask"],
    "tasks.wsd.task": ["SenseTask"],
    "tasks.lm.task": ["LanguageModelTask"],
    "tasks.pairs.task": ["PairTask"],
    "tasks.scores": ["Items", "Scores"],
    "tasks.texts.task": ["TextTask"],
    "training.base": ["Trainable", "Training"],
    "training.bilm.data": ["CorpusDataModule"],
    "training.bilm.module": ["LanguageModel"],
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
