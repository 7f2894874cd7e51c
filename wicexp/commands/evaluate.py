"""`wicexp evaluate`: score a saved model."""

from wicexp.commands.compose import run_jobs
from wicexp.commands.run_folder import RunFolder
from wicexp.config import EvaluateConfig
from wicexp.errors import WicexpError


def main(arguments: list[str]) -> None:
    run_jobs("evaluate", "evaluate", EvaluateConfig, evaluate, arguments)


def evaluate(config: EvaluateConfig, command: str = "evaluate") -> None:
    import torch

    from wicexp import store
    from wicexp.tasks.choose import make_task

    folder, model = RunFolder(command, config), store.find_model(config.model_dir)
    if folder.path.resolve().is_relative_to(model.resolve()) or (folder.path / "model").resolve() == model.resolve():
        raise WicexpError(f"run_dir {folder.path} would change the model in {model}. Give a run_dir outside it.")
    encoder = store.load_encoder(model, "cuda" if torch.cuda.is_available() else "cpu")
    task = make_task(config)
    if task is None:
        raise WicexpError("There is nothing to score. Give task=wic, or task=lm with the corpus in task.path.")
    folder.require_same({"the model": store.encoder_digest(model), "the task's data": task.digest()})
    if folder.is_finished:
        folder.show_finished()
        return
    with folder.claim() as tracker:
        outcome = task.run(encoder)
        if outcome.similarity:
            store.copy_model(model, folder.path / "model", outcome.similarity)
        folder.finish(outcome.records, tracker)
