"""Scoring the suite's tasks with the encoder that knows the senses."""

from support.running import results

ORACLE = "model_dir=py:support.made_up.Oracle"


def chosen(folder):
    return {record["task"]: record["metrics"] for record in results(folder) if record.get("chosen")}
