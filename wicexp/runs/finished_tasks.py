"""The tasks that an unfinished run has scored, so that a repeat goes on after them."""

from dataclasses import asdict, dataclass
from pathlib import Path

from wicexp.components import registry
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, typed, write_json
from wicexp.results.predictions import load_predictions, save_predictions
from wicexp.results.records import Record, TaskInfo
from wicexp.tasks.base import Outcome

FORMAT = 1


@dataclass
class Progress:
    folder: Path

    def keep(self, task: str, outcome: Outcome, info: TaskInfo) -> None:
        """Unless it fitted something that no file can hold."""
        from wicexp.models import store

        similarity, folder = outcome.similarity, self.folder / task
        if outcome.classifier or (similarity and not registry.is_registered("similarities", similarity.kind)):
            return
        if similarity:
            store.save_similarity(folder, similarity)
        save_predictions(folder / "answers.json", outcome.predictions)
        write_json(folder / "task.json", FORMAT, {"records": list(map(asdict, outcome.records)), "info": asdict(info)})

    def kept(self, task: str) -> tuple[Outcome, TaskInfo] | None:
        from wicexp.models import store

        folder = self.folder / task
        try:
            content = read_json(path := folder / "task.json", FORMAT)
            records = [Record(**record) for record in content["records"]]
            outcome = Outcome(records, store.load_similarity(folder), load_predictions(folder / "answers.json"))
            return outcome, typed(content["info"], TaskInfo, path)
        except (WicexpError, KeyError, TypeError):
            return None
