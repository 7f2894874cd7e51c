"""`wicexp train`: train a model, score it, and save it."""

from dataclasses import replace

from wicexp.cli.hydra_main import is_multirun, run_jobs
from wicexp.config.schema import TrainConfig
from wicexp.runs.job_results import Results
from wicexp.runs.train import train


def main(arguments: list[str]) -> None:
    run_jobs("train", "train", TrainConfig, _train, arguments)


def _train(config: TrainConfig) -> Results | None:
    # A first run should finish on a machine with no data and no network. Any other job is after a real figure.
    is_plain = not (is_multirun() or config.model_dir or config.teacher)
    return train(replace(config, allows_samples=is_plain), is_apart=is_multirun())
