"""What the release stored, as `released/make.py` wrote it, still opens, repeats and resumes."""

import json
import shutil
from pathlib import Path

import pytest
from released.make import FOLDER, LONGER, RUNS, answers, arguments
from support.running import prepared, run

from wicexp.data.corpus.shards import Corpus

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _copy_of_the_fixtures(_in_own_folder):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True)


def assert_answers(name, expected):
    found = answers(name)
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        assert found[key] == pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize("name", [name for name in RUNS if name in EXPECTED])
def test_a_model_gives_the_answers_that_it_gave(name):
    assert_answers(name, EXPECTED[name])


@pytest.mark.parametrize("name", RUNS)
def test_a_finished_run_is_known_by_its_settings_and_digests(name):
    before = {path: path.read_bytes() for path in Path(name).rglob("results.json")}
    result = run(*arguments(name))
    assert result.code == 0, result.err
    assert {path: path.read_bytes() for path in Path(name).rglob("results.json")} == before
    assert name == "grid" or "already finished" in result.out


@pytest.mark.parametrize("name", LONGER)
def test_a_checkpoint_goes_on_as_it_did_in_the_release(name):
    result = run(*arguments(name), LONGER[name])
    assert result.code == 0 and "Going on from step" in result.err, result.err
    assert EXPECTED[name]["vectors"] != pytest.approx(EXPECTED[f"{name}, longer"]["vectors"], abs=1e-4)
    assert_answers(name, EXPECTED[f"{name}, longer"])


def test_the_runs_stand_in_one_report():
    result = run("report", *RUNS, "-o", "all.html")
    assert result.code == 0 and "tf-idf" in result.out and " best " in result.out, result.err


def test_shards_open_and_are_those_that_are_made_now():
    old, new = Corpus(Path("shards")), prepared("data.path=corpus.txt", "data.max_vocab=40")
    assert (
        old.info.items() <= new.info.items() and old.train["text"].values.tolist() == new.train["text"].values.tolist()
    )
