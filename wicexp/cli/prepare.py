"""`wicexp prepare`: make the shards that `train` would, given the same arguments."""

from dataclasses import replace

from wicexp.cli.hydra_main import run_jobs
from wicexp.config.schema import TrainConfig
from wicexp.runs.jobs import prepared


def main(arguments: list[str]) -> None:
    run_jobs("prepare", "train", TrainConfig, _prepare, arguments)


def _prepare(config: TrainConfig) -> None:
    corpus = prepared(replace(config, allows_samples=not config.model_dir))
    print(f"{corpus.summary()}\nThe shards are in {corpus.folder}")
