"""`wicexp prepare`: make the shards that `train` would, given the same arguments."""

from wicexp.cli.hydra_main import HydraCommand, is_multirun
from wicexp.config.schema import TrainConfig
from wicexp.runs.inputs import prepare_corpus
from wicexp.runs.jobs import with_sample_data_fallback


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    command = HydraCommand(
        name="prepare", config_file="train", schema=TrainConfig, run_job=_prepare, has_run_folder=False
    )
    command.main(arguments)


def _prepare(config: TrainConfig, command_line: str) -> None:
    corpus = prepare_corpus(with_sample_data_fallback(config, is_multirun=is_multirun()))
    print(f"{corpus.summary()}\nThe shards are in {corpus.folder}")
