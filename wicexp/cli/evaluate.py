"""`wicexp evaluate`: score a model."""

from wicexp.cli.hydra_main import run_jobs
from wicexp.config.schema import EvaluateConfig
from wicexp.runs.sweep import evaluate_all


def main(arguments: list[str]) -> None:
    run_jobs("evaluate", "evaluate", EvaluateConfig, evaluate_all, arguments)
