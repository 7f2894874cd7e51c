"""The task of word usage graphs."""

import shutil
from pathlib import Path

import pytest
from support.made_up import Noise, write
from support.word_uses import WORD


def test_usage_graphs_count_the_judgements_that_name_no_use(score, made_up):
    uses = Path(shutil.copytree(made_up / "dwug", "mine"), "data", WORD, "uses.csv")
    uses.write_text(uses.read_text().replace("u3\t", "renamed\t").replace("u4\t", "other\t"))
    assert score("dwug", "task.path=mine")[2] == {"judgements that name a use which uses.csv lacks": 2}


def test_the_order_of_a_graphs_uses_changes_no_figure(score, made_up):
    for uses in Path(shutil.copytree(made_up / "dwug", "mine")).rglob("uses.csv"):
        header, *rows = uses.read_text().splitlines()
        write(uses, [header, *reversed(rows)])
    first, second = (score("dwug", *path, encoder=Noise())[0].records for path in ([], ["task.path=mine"]))
    assert [record.metrics for record in first] == [pytest.approx(record.metrics) for record in second]
