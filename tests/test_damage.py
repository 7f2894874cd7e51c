"""Whatever happens to a stored file, a command gives the right result or one clear message."""

import json
import random
import shutil
from pathlib import Path

import pytest
import torch
from released.make import FOLDER
from safetensors.torch import load_file, save_file
from support import ON_SAMPLE, Result, prepared, refusal, results, run, succeed

import wicexp
from wicexp.corpus.parts import Part

BANK = ["He sat on the bank.", "The bank raised its rates.", "--word", "bank"]


def changed_field(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.9:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = changed_field(value[key], chance)
        return value
    alike = value + 1 if isinstance(value, int | float) else f"{value}x"
    return chance.choice([alike, alike, None, [], "x", -1])


def damages(content, is_json, seed):
    chance = random.Random(seed)
    at = chance.randrange(len(content))
    yield content[:at]
    yield content[:at] + bytes(len(content[at : at + 4096])) + content[at + 4096 :]
    yield content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    for _ in range(6 if is_json else 0):
        yield json.dumps(changed_field(json.loads(content), chance)).encode()


def assert_right_or_refused(paths, command, must_work=False):
    expected = command()
    assert expected.code == 0 and paths, expected
    for path in paths:
        content = path.read_bytes()
        for damaged in damages(content, path.suffix == ".json", path.name):
            path.write_bytes(damaged)
            result = command()
            is_refused = result.code == 1 and result.err.count("Error:") == 1 and path.name in result.err
            assert result[:2] == expected[:2] or (is_refused and not must_work), (path, damaged[:300], result)
        path.write_bytes(content)


def test_a_model_folder(trained):
    shutil.copytree(trained / "model", "model")
    assert_right_or_refused(sorted(Path("model").iterdir()), lambda: run("compare", "model", *BANK))


def test_a_classifier():
    wicexp.load(FOLDER / "texts").save("model")
    assert_right_or_refused(sorted(Path("model").glob("classifier*")), lambda: run("classify", "model", "a good film"))


def test_a_finished_run(trained):
    command = ["evaluate", f"model_dir={trained}", "similarity=dot", *ON_SAMPLE, "run_dir=run"]
    succeed(*command)
    assert_right_or_refused(sorted(Path("run").glob("*.json")), lambda: run(*command))


def test_cached_vectors_are_encoded_again(trained):
    def command():
        shutil.rmtree("run", ignore_errors=True)
        return run(
            "evaluate",
            f"model_dir={trained}",
            "state=hidden",
            "similarity=dot",
            *ON_SAMPLE,
            "run_dir=run",
            "cache_dir=cache",
        )

    command()
    assert_right_or_refused(sorted(Path("cache/vectors").rglob("hidden*"))[:2], command, must_work=True)


def test_shards_are_made_again(tiny):
    def command():
        corpus = prepared(*tiny, "cache_dir=cache")
        shard = corpus.train["text"]
        return Result(0, [shard.values.tolist(), shard.offsets.tolist(), corpus.vocabulary.tokens], "")

    command()
    files = [path for path in Path("cache/shards").glob("text-*/*") if path.stat().st_size]
    assert_right_or_refused(sorted(files), command, must_work=True)


def test_a_damaged_part_is_made_again(tiny):
    refusal("prepare", *tiny, "data.min_count=999999", "cache_dir=cache")
    (part,) = Path("cache/shards").glob(".parts-*/text-0.npz")
    words = len(Part.load(part).tokens)
    part.write_bytes(part.read_bytes()[:1000])
    assert f"{words:,} words" in succeed("prepare", *tiny, "cache_dir=cache").out


def test_a_damaged_checkpoint_is_never_trained_from(tiny):
    command = ["train", *tiny, "checkpoint.keep=1", "run_dir=run"]
    succeed(*command, "trainer.max_steps=1")
    (path,) = Path("run/checkpoints").iterdir()
    for damaged in list(damages(path.read_bytes(), False, 1)):
        path.write_bytes(damaged)
        assert "is damaged" in refusal(*command, "trainer.max_steps=2")


def test_a_repeat_writes_what_is_missing(trained):
    command = ["evaluate", f"model_dir={trained}", "similarity=dot", *ON_SAMPLE, "run_dir=run"]
    succeed(*command)
    expected = results("run")
    for name in ("predictions/test.csv", "predictions.json"):
        content = Path("run", name).read_bytes()
        Path("run", name).unlink()
        succeed(*command)
        assert Path("run", name).read_bytes() == content and results("run") == expected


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
    weights, path = load_file(FOLDER / "saved/model/model.safetensors"), "model/model.safetensors"
    expected = json.loads(succeed("compare", "model", *BANK, "--json").out)["probability"]
    save_file({name: tensor.half() for name, tensor in weights.items()}, path)
    assert json.loads(succeed("compare", "model", *BANK, "--json").out)["probability"] == pytest.approx(
        expected, abs=0.01
    )
    save_file({name: tensor * torch.nan for name, tensor in weights.items()}, path)
    assert "model.safetensors is damaged" in refusal("compare", "model", *BANK)
