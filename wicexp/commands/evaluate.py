"""`wicexp evaluate`: score a saved model."""

from dataclasses import asdict

from wicexp.commands.compose import run_jobs
from wicexp.config import EvaluateConfig
from wicexp.origin import Origin, load_origin
from wicexp.report.runs import model_name
from wicexp.runs.folder import RunFolder


def main(arguments: list[str]) -> None:
    run_jobs("evaluate", "evaluate", EvaluateConfig, evaluate, arguments)


def evaluate(config: EvaluateConfig, command: str = "evaluate") -> None:
    import torch

    from wicexp import store
    from wicexp.tasks.choose import require_task

    folder, model = RunFolder(command, config), store.find_model(config.model_dir)
    store.refuse_overlap(model, folder.path)
    encoder = store.load_encoder(model, "cuda" if torch.cuda.is_available() else "cpu", config.offline)
    digest = store.encoder_digest(model, encoder)
    origin = load_origin(model) or Origin(digest, model_name(config.model_dir))
    seed = config.seed if origin.seed is None else origin.seed
    saved = store.load_similarity(model) if config.similarity == "saved" else None
    task = require_task(config, seed if command == "sweep" else None, saved, origin.name == "finetune")
    folder.require_same(
        {"the model": digest, "the saved similarity": saved and asdict(saved), "the task's data": task.digest()}
    )
    if folder.is_finished:
        folder.show_finished()
        return
    with folder.claim(origin=asdict(origin)) as tracker:
        outcome = task.run(encoder)
        if outcome.similarity or outcome.classifier:
            store.copy_model(model, folder.path / "model", outcome.similarity, outcome.classifier, encoder)
        folder.finish(outcome.records, tracker, outcome.predictions)
