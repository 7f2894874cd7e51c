"""Files for a benchmark's leaderboard."""

import json
from pathlib import Path

import numpy as np
from support.running import QUIET

import wicexp
from wicexp.data.pair_files import read_split


def test_a_superglue_submission_has_its_idx_and_perfect_answers_score_all(real_data):
    """An encoder that is told the labels stands for a perfect system."""
    labelled, everything = (next((real_data / "superglue_wic").glob(name)) for name in ("labelled*", "unlabelled*"))
    rows = [json.loads(line) for line in labelled.read_text("utf-8").splitlines()]
    Path("glue").mkdir()
    for split in ("train", "val"):  # Each differs in its first sentences, or it would be left out as a copy of test.
        lines = (json.dumps(row | {"sentence1": f"{row['sentence1']} {split}"}) for row in rows)
        Path(f"glue/{split}.jsonl").write_text("\n".join(lines))
    Path("glue/test.jsonl").write_text("\n".join(json.dumps(row | {"label": -1}) for row in reversed(rows)))
    signs = {row["sentence2"]: 2 * row["label"] - 1 for row in rows}

    class Oracle(wicexp.Encoder):
        def encode(self, words):
            return np.ones((len(words), 1))

        def encode_uses(self, uses, states):
            return {"hidden": np.array([[signs[use.words.text] if at % 2 else 1] for at, use in enumerate(uses)])}

    wicexp.evaluate(Oracle(), "pairs", "task.path=glue", *QUIET, similarity="dot", run_dir="run")
    said = [json.loads(line) for line in Path("run/predictions/test/WiC.jsonl").read_text().splitlines()]
    assert {row["idx"]: row["label"] == "true" for row in said} == {row["idx"]: row["label"] for row in rows}
    assert read_split(everything, needs_labels=False).has_idx
