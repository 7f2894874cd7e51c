"""The tasks that an unfinished run has scored, so that the resumed run can skip those tasks."""

from dataclasses import dataclass
from pathlib import Path

from wicexp.components import registry
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, write_json
from wicexp.results.predictions import load_predictions, save_predictions
from wicexp.results.records import TaskInfo, decode_records, decode_task_info, encode_record, encode_task_info
from wicexp.tasks.scores import Outcome

FORMAT = 1
_TASK_FILE = "task.json"
_PREDICTIONS_FILE = "answers.json"


@dataclass
class FinishedTasks:
    """A folder with a subfolder for each task that has been scored."""

    folder: Path

    def save(self, task_name: str, outcome: Outcome, info: TaskInfo) -> None:
        """Save a task's outcome, unless the outcome has a classifier or an unregistered similarity."""
        from wicexp.models import store

        similarity = outcome.similarity
        has_unregistered_similarity = similarity and not registry.is_registered("similarities", similarity.kind)
        if outcome.classifier or has_unregistered_similarity:
            return
        folder = self.folder / task_name
        if similarity:
            store.save_similarity(folder, similarity)
        save_predictions(folder / _PREDICTIONS_FILE, outcome.predictions)
        records = [encode_record(record) for record in outcome.records]
        write_json(folder / _TASK_FILE, FORMAT, {"records": records, "info": encode_task_info(info)})

    def load(self, task_name: str) -> tuple[Outcome, TaskInfo] | None:
        """Return a saved outcome, or None if its files are missing or damaged. The task is then scored again."""
        from wicexp.models import store

        folder = self.folder / task_name
        task_file = folder / _TASK_FILE
        try:
            content = read_json(task_file, FORMAT)
            outcome = Outcome(
                records=decode_records(content["records"], task_file),
                similarity=store.load_similarity(folder),
                predictions=load_predictions(folder / _PREDICTIONS_FILE),
            )
            return outcome, decode_task_info(content["info"], task_file)
        except (WicexpError, KeyError, TypeError):
            return None
