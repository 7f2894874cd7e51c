"""The built wheel, away from the repository."""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support.running import ROOT, results, spawn


@pytest.mark.slow
def test_wheel_trains_in_an_empty_folder(tiny, tmp_path):
    pytest.importorskip("build")
    for name in ("wicexp", "conf"):
        shutil.copytree(ROOT / name, f"source/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    spawn([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir=dist", "source"])
    with zipfile.ZipFile(next(Path("dist").iterdir())) as wheel:
        wheel.extractall("site")
    sources = {path.relative_to("source") for path in Path("source/wicexp").rglob("*.*")}
    assert sources <= {path.relative_to("site") for path in Path("site").rglob("*")}

    script = "import sys, wicexp.cli.main as cli; assert '/site/' in cli.__file__; cli.main(sys.argv[1:])"
    arguments = ["train", *tiny, "task=auto", "trainer.max_steps=2", "run_dir=run"]
    spawn([sys.executable, "-c", script, *arguments], PYTHONPATH=str(tmp_path / "site"))
    assert len(results("run")) == 7
