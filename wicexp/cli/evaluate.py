"""`wicexp evaluate`: score a model."""

from wicexp.cli.hydra_main import HydraCommand
from wicexp.config.schema import EvaluateConfig
from wicexp.runs.evaluate import run_evaluation


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    HydraCommand(name="evaluate", config_file="evaluate", schema=EvaluateConfig, run_job=run_evaluation).main(arguments)
