"""The commands that use a model on a user's text."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.running import INPUTS, QUIET, refusal, results, run, succeed
from support.sample_splits import BANKS

import wicexp
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS


def table(text):
    return list(csv.DictReader(text.splitlines()))


def test_every_input_file_and_every_way_of_asking_give_one_answer(trained):
    (output,) = {run("score", trained, path).out for path in (INPUTS / "pairs").iterdir()}
    rows = table(output)
    model = wicexp.load(trained)
    assert [row["id"] for row in rows] == list("123456")
    verdict = model.compare(*BANKS, word="banks")
    assert verdict == model.compare(*BANKS, span1=(26, 30), span2=(4, 8))
    assert verdict.same == (verdict.probability > 0.5)
    assert rows[0] == {"id": "1", "same": str(verdict.same).lower(), "probability": f"{verdict.probability:.4f}"}
    assert rows[0]["probability"] in run("compare", trained, *BANKS, "--word", "bank").out
    (listed,) = model.score([{"word": "bank", "sentence1": BANKS[0], "sentence2": BANKS[1]}])
    assert listed == verdict._replace(id="1")


def test_scoring_wics_own_file_repeats_the_tasks_answers(trained):
    result = run("score", trained, SAMPLE_PAIRS / "test.data.txt")
    expected = table((trained / "predictions/test.csv").read_text())
    assert [row["same"] for row in table(result.out)] == [row["same"] for row in expected]
    assert [float(row["probability"]) for row in table(result.out)] == pytest.approx(
        [float(row["probability"]) for row in expected], abs=2e-4
    )
    assert f"{np.mean([row['same'] == row['label'] for row in expected]):.1%}" in result.err


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("word_absent", ["row 3", "'run'", "sentence1"]),
        ("word_twice", ["'saw' occurs twice in sentence1", "start1"]),
        ("column_missing", ["sentence2", "id, word, sentence1"]),
        ("offset_past_end", ["row 2", "80", "31 characters"]),
    ],
)
def test_refused_files_leave_the_output_as_it_was(trained, name, words):
    Path("out.csv").write_text("old")
    message = refusal("score", trained, INPUTS / f"refused/{name}.csv", "-o", "out.csv")
    assert all(word in message for word in words)
    assert [path.name for path in Path().iterdir()] == ["out.csv"]
    assert Path("out.csv").read_text() == "old"


def test_bad_rows_are_all_named_or_skipped_with_their_ids_kept(trained):
    rows = [f"=id{n},{'bank' if n not in (1, 1500) else 'absent'},a bank,the bank" for n in range(1502)]
    Path("pairs.csv").write_text("\n".join(["id,word,sentence1,sentence2", *rows]))
    message = refusal("score", trained, "pairs.csv")
    assert "2 bad rows" in message
    assert "row 3 " in message
    assert "row 1502 " in message
    scored = table(run("score", trained, "pairs.csv", "--skip-bad").out)
    assert [row["id"] for row in scored] == [f"'=id{n}" for n in range(1502)]
    assert [n for n, row in enumerate(scored) if not row["same"]] == [1, 1500]
    assert "is an input" in refusal("score", trained, "pairs.csv", "-o", "pairs.csv")


def test_the_user_is_told_of_an_unknown_word(trained):
    result = run("compare", trained, "A blorf.", "Two blorfs.", "--word", "blorf", "--json")
    assert json.loads(result.out)["unknown"] == ["blorf", "blorfs"]
    assert "does not know" in result.err
    assert "does not know" not in run("compare", trained, *BANKS, "--word", "bank").err


def test_a_model_without_calibration_or_a_similarity_says_what_to_do(trained):
    shutil.copytree(trained / "model", "old")
    saved = json.loads(Path("old/similarity.json").read_text())
    del saved["sharpness"]
    Path("old/similarity.json").write_text(json.dumps(saved | {"format": 1}))
    result = run("compare", "old", *BANKS, "--word", "bank")
    assert result.out.startswith("same: ")
    assert "probability" not in result.out
    assert "evaluate model_dir=old" in result.err
    Path("old/similarity.json").unlink()
    result = run("compare", "old", *BANKS, "--word", "bank")
    assert result.out.startswith("score: ")
    assert "same" not in result.out
    assert "evaluate model_dir=old" in result.err


def test_embed_writes_an_array_for_each_line(trained):
    lines = [BANKS[0], "", "Café\x85s shut"]
    Path("lines.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    assert run("embed", trained, "lines.txt", "-o", "vectors.npz", "--tokens", "tokens.jsonl").code == 0
    with np.load("vectors.npz") as saved:
        assert all(
            np.array_equal(*both) for both in zip(saved.values(), wicexp.load(trained).embed(lines), strict=True)
        )
    assert [len(json.loads(line)) for line in Path("tokens.jsonl").read_text().splitlines()] == [8, 0, 3]


def test_substitutes_are_the_softmaxs_own(trained):
    model = wicexp.load(trained)
    Path("one.txt").write_text("the")
    succeed("evaluate", f"model_dir={trained}", "task=lm", "task.path=one.txt", *QUIET, "run_dir=run")
    chances = dict(model.substitutes("bank", "bank", count=10**6))
    assert 1 / chances["the"] == pytest.approx(results("run")[0]["metrics"]["test/pseudo_perplexity"], rel=1e-3)
    assert run("substitutes", trained, "bank", "--word=bank", "-n2").out.split()[4::2] == list(chances)[:2]
