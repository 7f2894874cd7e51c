"""A job gets the modules that it names."""

import pytest
from support.made_up import write
from support.running import QUIET

import wicexp
from wicexp.errors import WicexpError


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
