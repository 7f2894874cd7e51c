"""`wicexp sweep`: the whole study. Every state, similarity and C, and the controls, for each of some models."""

from wicexp.cli.hydra_main import run_jobs
from wicexp.config.compose import given_keys
from wicexp.config.schema import StudyConfig
from wicexp.errors import WicexpError
from wicexp.runs.sweep import sweep


def main(arguments: list[str]) -> None:
    if "cluster" in given_keys(arguments):
        raise WicexpError("sweep runs on this machine. Train with train.py -m cluster=slurm, then sweep the models.")
    run_jobs("sweep", "sweep", StudyConfig, sweep, arguments)
