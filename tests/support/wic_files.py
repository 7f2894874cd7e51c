"""WiC's splits, and loading a benchmark as a job does."""

from wicexp.runs.jobs import train_config
from wicexp.runs.scoring import prepared_tasks

NAMES = ["train", "dev", "test"]


def load(*arguments):
    config = train_config(["cache_dir=cache", *arguments])
    return prepared_tasks(config)[0].benchmark
