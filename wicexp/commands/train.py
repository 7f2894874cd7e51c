"""`wicexp train`: train a model, score it, and save it."""

from wicexp.commands.compose import is_multirun, run_jobs
from wicexp.runs.config import TrainConfig
from wicexp.runs.train import train


def main(arguments: list[str]) -> None:
    # Under -m, each job gets a fresh process.
    run_jobs("train", "train", TrainConfig, lambda config: train(config, is_multirun()), arguments)
