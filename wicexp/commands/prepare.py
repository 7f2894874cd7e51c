"""`wicexp prepare`: make the shards that `train` would, given the same arguments."""

from wicexp.commands.compose import run_jobs
from wicexp.jobs import prepared
from wicexp.runs.config import TrainConfig


def main(arguments: list[str]) -> None:
    run_jobs("prepare", "train", TrainConfig, _prepare, arguments)


def _prepare(config: TrainConfig) -> None:
    corpus = prepared(config)
    print(f"{corpus.summary()}\nThe shards are in {corpus.folder}")
