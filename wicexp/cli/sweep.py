"""`wicexp sweep`: score one or more models with every state, similarity and C, beside the baselines."""

from wicexp.cli.hydra_main import HydraCommand
from wicexp.config.compose import given_keys
from wicexp.config.schema import SweepConfig
from wicexp.errors import WicexpError
from wicexp.runs.sweep import run_sweep


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    if "cluster" in given_keys(arguments):
        raise WicexpError("sweep runs on this machine. Train with train.py -m cluster=slurm, then sweep the models.")
    HydraCommand(name="sweep", config_file="sweep", schema=SweepConfig, run_job=run_sweep).main(arguments)
