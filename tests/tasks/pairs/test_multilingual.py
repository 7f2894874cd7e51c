"""The layouts of the multilingual benchmarks."""

import json
from pathlib import Path

import numpy as np
from support.made_up import Oracle, write
from support.made_up_pairs import pairs
from support.running import QUIET, results, run
from support.sample_splits import mcl_items

import wicexp
from wicexp.config.build import build_task


class Shifted(wicexp.Encoder):
    """Its dot products are on another scale for sentences with the word "ja", so no one threshold suits all."""

    def encode(self, words):
        return (np.array(Oracle().encode(words))[:, :2] + 1) * (10 if "ja" in words else 1)


def test_am2ico_has_all_its_languages_and_a_threshold_for_each():
    task = build_task({"name": "am2ico"})
    assert {item.name for item in task.downloads} == {
        f"{code}/{split}.tsv" for code in task.languages for split in ("dev", "test")
    }
    assert len(task.languages) == 14
    for language in ("de", "ja"):
        for seed, split in enumerate(("dev", "test")):
            rows = [
                "\t".join(
                    [*(f"{text} {language}".replace(word, f"<word>{word}</word>") for text in (a, b)), "FT"[label]]
                )
                for word, a, b, label in pairs(seed, 40)
            ]
            write(f"am2ico/{language}/{split}.tsv", ["context1\tcontext2\tlabel", *rows])
    found = wicexp.evaluate(Shifted(), "am2ico", "task.path=am2ico", "similarity=dot", *QUIET)
    assert "AM2iCo (de, ja)" in str(found)
    assert [(row["dev/accuracy"], row["test/accuracy"]) for row in found.rows()] == [(1, 1)] * 3


def test_mcl_wic_reports_dev_alone_without_test_files(trained):
    Path("mcl_wic").mkdir()
    for split, name in (("train", "training"), ("dev", "dev")):
        for kind, items in zip(("data", "gold"), zip(*mcl_items(split), strict=True), strict=True):
            Path(f"mcl_wic/{name}.en-en.{kind}").write_text(json.dumps(items[::-1] if kind == "gold" else items))
    result = run("evaluate", f"model_dir={trained}", "task=mcl_wic", "data_dir=.", *QUIET, "run_dir=run")
    assert "MCL-WiC (en)" in result.out and "test (" not in result.out and "paper" not in result.out
    assert [row["metrics"]["dev/accuracy"] for row in results("run")] == [
        row["metrics"]["dev/accuracy"] for row in results(trained)[1:]
    ]
