"""`wicexp sweep`: the grid of state, similarity and C, for each of some saved models."""

from dataclasses import replace
from pathlib import Path

from wicexp.commands.compose import run_jobs
from wicexp.commands.evaluate import evaluate
from wicexp.config import SweepConfig


def main(arguments: list[str]) -> None:
    run_jobs("sweep", "sweep", SweepConfig, _sweep, arguments)


def _sweep(config: SweepConfig) -> None:
    from wicexp.store import find_model

    models = config.model_dirs
    for model in models:
        find_model(model)
    for number, model in enumerate(models):
        run_dir = config.run_dir
        if len(models) > 1:
            run_dir = str(Path(run_dir, str(number)))
            print(f"\n{model}")
        evaluate(replace(config, model_dir=model, run_dir=run_dir), "sweep")
