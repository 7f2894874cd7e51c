"""The README's examples, as they are written there, on small data and for a few steps."""

import re
import shlex
import shutil
from pathlib import Path

from support.running import INPUTS, ROOT, TINY, run

README = (ROOT / "README.md").read_text()


def test_the_examples_run(corpus_folder, sample_as_wic):
    for name in ("my_corpus", "DATA/wikipedia", "DATA/books"):
        shutil.copytree(corpus_folder, name)
    shutil.copytree("benchmarks/wic", "DATA/wic")
    shutil.copy(INPUTS / "pairs/clean.csv", "pairs.csv")
    (demo,) = re.findall(r"\$\(BIN\)/(python train\.py .*)", (ROOT / "Makefile").read_text())
    lines = [demo, *"".join(re.findall(r"```sh\n(.*?)```", README, re.S)).splitlines()]
    commands = [
        words for line in lines if (words := shlex.split(line, comments=True)) and words[0] in ("python", "wicexp")
    ]
    assert len(commands) > 6
    for _, name, *arguments in commands:
        if name == "train.py":
            arguments += [
                *(setting for setting in TINY if setting.startswith("model.")),
                "trainer.max_steps=2",
                "trainer.devices=1",
            ]
        quick = ["logger=none", "report=false"] if name.endswith(".py") else []
        result = run(name.removesuffix(".py"), *arguments, *quick)
        assert result.code == 0 and result.out, (name, result)
    (example,) = re.findall(r"```python\n(.*?)```", README, re.S)
    exec(example, names := {})
    assert (
        names["verdict"].same == (names["verdict"].probability > 0.5)
        and len(names["first"]) == 6
        and Path("runs/demo/model").is_dir()
    )
