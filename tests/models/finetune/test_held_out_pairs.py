"""Fine-tuning stays away from test pairs."""

import shutil
from pathlib import Path

from support.made_up import write
from support.random_pairs import task_info
from support.running import QUIET, results, succeed

from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS


def test_fine_tuning_stays_away_from_test_pairs_that_it_does_not_score(trained):
    shutil.copytree(SAMPLE_PAIRS, "mine")
    for kind in ("data", "gold"):
        test_lines = Path(f"mine/test.{kind}.txt").read_text().splitlines()
        write(f"more.{kind}.txt", [*test_lines, *Path(f"mine/train.{kind}.txt").read_text().splitlines()[:5]])
        with Path(f"mine/train.{kind}.txt").open("a") as file:
            file.write("\n".join(test_lines[:7]) + "\n")
    settings = ["task=wic", "task.path=mine", "task.test=false", "data.pairs=[more.data.txt]", "trainer.max_steps=1"]
    succeed("train", "experiment=finetune_wic", f"model_dir={trained}", *settings, *QUIET, "run_dir=run")
    assert results("run")[0]["params"]["pairs"] == 180 + 5
    assert sorted(task_info("run", "wic")["left_out"].values()) == [7, 60]
