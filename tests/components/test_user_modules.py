"""A job gets the modules that it names."""

from pathlib import Path

import pytest
from support import running
from support.made_up import write
from support.running import QUIET, succeed

import wicexp
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS


def write_ideas():
    for folder, width in (("p1", 2), ("p2", 3)):
        write(f"{folder}/helper.py", [f"WIDTH = {width}"])
        write(
            f"{folder}/idea.py",
            [
                "from helper import WIDTH",
                "import wicexp",
                "class Enc(wicexp.Encoder):",
                " def encode(self, words):",
                "  return [[len(word)] * WIDTH for word in words]",
            ],
        )


@pytest.mark.usefixtures("_forget_modules")
def test_each_job_imports_from_the_folder_that_it_names():
    write_ideas()
    widths = []
    for folder in ("p1", "p2", "p1"):
        results = wicexp.evaluate("py:idea.Enc", "sample_pairs", *QUIET, similarity="dot", config_dir=folder)
        widths.append(results.model.encoder.width("hidden"))
    assert widths == [2, 3, 2]


@pytest.mark.usefixtures("_forget_modules")
def test_a_module_that_the_program_imported_itself_is_not_taken_for_the_jobs(monkeypatch):
    write_ideas()
    monkeypatch.syspath_prepend("p1")
    __import__("idea")
    with pytest.raises(WicexpError, match=r"p2/idea\.py, since .*p1/idea\.py"):
        wicexp.evaluate("py:idea.Enc", "sample_pairs", *QUIET, config_dir="p2")


@pytest.mark.usefixtures("_forget_modules")
def test_a_folder_in_hydras_search_path_gives_task_files_and_modules():
    write_ideas()
    write("p2/task/mine.yaml", ["_target_: wicexp.PairTask", f"path: {SAMPLE_PAIRS}"])
    search_path = f"hydra.searchpath=[file://{Path('p2').resolve()}]"
    succeed("evaluate", search_path, "model_dir=py:idea.Enc", "task=[mine]", "similarity=dot", *QUIET, "run_dir=run")
    assert {record["task"] for record in running.results("run")} == {"mine"}
