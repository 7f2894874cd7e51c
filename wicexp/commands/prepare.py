"""`wicexp prepare`: make the shards that `train` would, given the same arguments."""

from wicexp.commands.compose import run_jobs
from wicexp.config import TrainConfig
from wicexp.corpus.prepare import prepare
from wicexp.corpus.sources import find_sources


def main(arguments: list[str]) -> None:
    run_jobs("prepare", "train", TrainConfig, _prepare, arguments)


def _prepare(config: TrainConfig) -> None:
    corpus = prepare(find_sources(config.data, config), config.data, config.cache_folder)
    print(f"{corpus.summary()}\nThe shards are in {corpus.folder}")
