"""`wicexp evaluate`: score a model."""

from wicexp.commands.compose import run_jobs
from wicexp.runs.config import EvaluateConfig
from wicexp.runs.sweep import evaluate_all


def main(arguments: list[str]) -> None:
    run_jobs("evaluate", "evaluate", EvaluateConfig, evaluate_all, arguments)
