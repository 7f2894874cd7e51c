"""What the release stored, as `released/make.py` wrote it, still opens, repeats and resumes."""

import json
import shutil
from pathlib import Path

import pytest
from released.make import FOLDER, LONGER, RUNS, answers, arguments
from support.running import prepared, succeed

from wicexp.data.corpus.shards import Corpus

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _copy_of_the_fixtures(_in_own_folder):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True)


def assert_answers(name, expected):
    actual = answers(name)
    assert actual.keys() == expected.keys()
    for key, values in expected.items():
        assert actual[key] == pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize("name", [name for name in RUNS if name in EXPECTED])
def test_a_model_gives_the_answers_that_it_gave(name):
    assert_answers(name, EXPECTED[name])


@pytest.mark.parametrize("name", RUNS)
def test_a_finished_run_is_known_by_its_settings_and_digests(name):
    before = {path: path.read_bytes() for path in Path(name).rglob("results.json")}
    result = succeed(*arguments(name))
    assert {path: path.read_bytes() for path in Path(name).rglob("results.json")} == before
    assert name == "grid" or "already finished" in result.out


@pytest.mark.parametrize("name", LONGER)
def test_a_checkpoint_resumes_as_it_did_in_the_release(name):
    assert "Resuming from step" in succeed(*arguments(name), LONGER[name]).err
    assert EXPECTED[name]["vectors"] != pytest.approx(EXPECTED[f"{name}, longer"]["vectors"], abs=1e-4)
    assert_answers(name, EXPECTED[f"{name}, longer"])


@pytest.mark.slow
def test_the_runs_make_one_report():
    printed = succeed("report", *RUNS, "-o", "all.html").out
    assert "tf-idf" in printed
    assert " best " in printed


def test_shards_open_and_are_those_that_are_made_now():
    old = Corpus(Path("shards"))
    new = prepared("data.path=corpus.txt", "data.max_vocab=40")
    assert old.info.items() <= new.info.items()
    assert old.train["text"].values.tolist() == new.train["text"].values.tolist()
