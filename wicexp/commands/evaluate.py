"""`wicexp evaluate`: score a model."""

from wicexp.commands.compose import run_jobs
from wicexp.runs import evaluate as evaluating
from wicexp.runs.config import EvaluateConfig


def main(arguments: list[str]) -> None:
    run_jobs("evaluate", "evaluate", EvaluateConfig, evaluating.evaluate, arguments)
