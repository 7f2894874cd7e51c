"""The tutorial as it is written, and the commands on the page about extending."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from support.running import EXAMPLES, ROOT, TINY, results, succeed

SMALL = [*(setting for setting in TINY if setting.startswith("model.")), "trainer.max_steps=2"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def commands(page):
    return [shlex.split(line)[1:] for block in blocks(page, "sh") for line in block.splitlines()]


@pytest.fixture(autouse=True)
def _forget_the_idea(my_module, monkeypatch):
    monkeypatch.delitem(sys.modules, "my_idea", raising=False)
    yield
    sys.modules.pop("my_idea", None)


@pytest.mark.slow
def test_the_tutorial_leads_from_an_idea_to_a_table(sample_as_wic):
    idea, in_python = blocks("tutorial.md", "python")
    Path("my_idea.py").write_text(idea)
    for name, *arguments in commands("tutorial.md"):
        quick = [] if name == "report" else ["logger=none", "report=false", *(SMALL if name == "train" else [])]
        printed = succeed(name, *arguments, *quick).out
    for expected in ("Neighbours", "manhattan", "bilm_joint_small", "word vectors", "95% intervals", "Holm"):
        assert expected in printed
    assert "manhattan" in Path("paper/idea/wic-accuracy.tex").read_text()
    exec(in_python, names := {})
    from_commands = [record["metrics"]["test/accuracy"] for record in results("runs/idea")]
    assert names["table"]["test/accuracy"].tolist() == from_commands


@pytest.mark.parametrize("command", commands("extending.md"), ids=" ".join)
@pytest.mark.slow
def test_the_commands_about_extending_run(command):
    Path("examples").symlink_to(EXAMPLES)
    quick = ["trainer.max_steps=2", "trainer.limit_val_batches=1"] if command[0] == "train" else ["logger=none"]
    logger = ["logger=none"] if "model=gru" in command else []
    assert "95% intervals" in succeed(*command, *quick, *logger, "report=false").out
