"""`wicexp train`: train a model, score it, and save it."""

from wicexp.cli.hydra_main import HydraCommand, is_multirun
from wicexp.config.schema import TrainConfig
from wicexp.runs.job_results import Results
from wicexp.runs.jobs import with_sample_data_fallback
from wicexp.runs.train import run_training


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    HydraCommand(name="train", config_file="train", schema=TrainConfig, run_job=_train).main(arguments)


def _train(config: TrainConfig, command_line: str) -> Results | None:
    config = with_sample_data_fallback(config, is_multirun=is_multirun())
    return run_training(config, command_line, in_own_process=is_multirun())
