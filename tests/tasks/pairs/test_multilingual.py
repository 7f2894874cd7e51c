"""The layouts of the multilingual benchmarks."""

import json

import numpy as np
from support.made_up import Oracle, write
from support.made_up_pairs import pairs
from support.running import QUIET, results, succeed
from support.sample_splits import mcl_items

import wicexp
from wicexp.config.build import build_task


class Shifted(wicexp.Encoder):
    """Its dot products are on another scale for sentences with the word "ja", so no one threshold suits all."""

    def encode(self, words):
        scale = 10 if "ja" in words else 1
        return (np.array(Oracle().encode(words))[:, :2] + 1) * scale


def write_am2ico_split(language, split, seed):
    lines = ["context1\tcontext2\tlabel"]
    for word, first, second, is_same in pairs(seed, 40):
        contexts = [f"{text} {language}".replace(word, f"<word>{word}</word>") for text in (first, second)]
        lines.append("\t".join([*contexts, "T" if is_same else "F"]))
    write(f"am2ico/{language}/{split}.tsv", lines)


def test_am2ico_downloads_dev_and_test_for_each_of_its_languages():
    task = build_task({"name": "am2ico"})
    assert len(task.languages) == 14
    expected = {f"{language}/{split}.tsv" for language in task.languages for split in ("dev", "test")}
    assert {download.name for download in task.downloads} == expected


def test_am2ico_has_a_threshold_and_a_record_for_each_language():
    for language in ("de", "ja"):
        write_am2ico_split(language, "dev", seed=0)
        write_am2ico_split(language, "test", seed=1)
    evaluated = wicexp.evaluate(Shifted(), "am2ico", "task.path=am2ico", "similarity=dot", *QUIET)
    assert "AM2iCo (de, ja)" in str(evaluated)
    figures = [(row["language"], row["dev/accuracy"], row["test/accuracy"]) for row in evaluated.rows()]
    assert figures == [("all", 1, 1), ("de", 1, 1), ("ja", 1, 1)]


def test_mcl_wic_reports_dev_alone_without_test_files(trained):
    for split, name in (("train", "training"), ("dev", "dev")):
        items, labels = zip(*mcl_items(split), strict=True)
        write(f"mcl_wic/{name}.en-en.data", [json.dumps(items)])
        write(f"mcl_wic/{name}.en-en.gold", [json.dumps(labels[::-1])])  # They are matched by id, and not by order.
    out = succeed("evaluate", f"model_dir={trained}", "task=mcl_wic", "data_dir=.", *QUIET, "run_dir=run").out
    assert "MCL-WiC (en)" in out
    assert "test (" not in out
    assert "paper" not in out
    expected = [row["metrics"]["dev/accuracy"] for row in results(trained) if row["task"] == "sample_pairs"]
    assert [row["metrics"]["dev/accuracy"] for row in results("run")] == expected
