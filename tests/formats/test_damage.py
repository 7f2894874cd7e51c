"""Whatever happens to a stored file, a command gives the right result or one clear message."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from released.make import FOLDER
from safetensors.torch import load_file, save_file
from support.damage import assert_right_or_refused
from support.running import ON_SAMPLE, refusal, run, succeed

import wicexp

BANK = ["He sat on the bank.", "The bank raised its rates.", "--word", "bank"]


def test_a_damaged_model_folder_is_right_or_refused(trained):
    shutil.copytree(trained / "model", "model")
    assert_right_or_refused(sorted(Path("model").iterdir()), lambda: run("compare", "model", *BANK))


def test_a_damaged_classifier_is_right_or_refused():
    wicexp.load(FOLDER / "texts").save("model")
    assert_right_or_refused(sorted(Path("model").glob("classifier*")), lambda: run("classify", "model", "a good film"))


@pytest.mark.slow
def test_a_damaged_finished_run_is_right_or_refused(trained):
    command = ["evaluate", f"model_dir={trained}", "state=hidden", "similarity=dot", *ON_SAMPLE, "run_dir=run"]
    succeed(*command)
    assert_right_or_refused(sorted(Path("run").glob("*.json")), lambda: run(*command))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("config.json", '"joint"', '"jiont"', "objective"),
        ("config.json", '"tied": true', '"tied": "no"', "architecture.tied"),
        ("config.json", '"lowercase": true', '"lowercase": 0', "tokenizer.lowercase"),
        ("config.json", "{", "[" * 100_000, "config.json is damaged"),
        ("similarity.json", '"kind": "', '"kind": "x', "names the kind 'x"),
        ("similarity.json", '"expected"', '"xexpected"', "belongs to another model"),
    ],
    ids=lambda value: value[:20],
)
def test_a_released_folder_without_checksums_is_checked_by_its_values(name, old, new, cause):
    shutil.copytree(FOLDER / "saved/model", "model")
    Path("model", name).write_text(Path("model", name).read_text().replace(old, new, 1))
    assert cause in refusal("compare", "model", *BANK)


def test_released_weights_are_read_from_fp16_and_refused_with_nan():
    shutil.copytree(FOLDER / "saved/model", "model")
    weights = load_file(FOLDER / "saved/model/model.safetensors")
    path = "model/model.safetensors"

    def probability():
        return json.loads(succeed("compare", "model", *BANK, "--json").out)["probability"]

    expected = probability()
    save_file({name: tensor.half() for name, tensor in weights.items()}, path)
    assert probability() == pytest.approx(expected, abs=0.01)
    save_file({name: tensor * torch.nan for name, tensor in weights.items()}, path)
    assert "model.safetensors is damaged" in refusal("compare", "model", *BANK)


@pytest.mark.parametrize("name", ["model.safetensors", "vocab.txt", "config.json", "similarity.json"])
def test_truncated_file_is_named(trained, name):
    path = Path(shutil.copytree(trained / "model", "model"), name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(wicexp.WicexpError, match=f"^model/{name}"):
        wicexp.load("model")
    if name != "similarity.json":
        assert name in refusal("evaluate", "model_dir=model")


def test_a_missing_folder_is_named():
    with pytest.raises(wicexp.WicexpError, match="absent: no such model folder"):
        wicexp.load("absent")


def test_a_newer_format_is_named(trained):
    path = Path(shutil.copytree(trained / "model", "model"), "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(wicexp.WicexpError, match="Upgrade wicexp"):
        wicexp.load("model")
