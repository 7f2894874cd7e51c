"""A setting that has no effect is named."""

import pytest
from support.running import QUIET, succeed


@pytest.mark.parametrize(
    ("usual", "unused"),
    [
        (
            [],
            "+model.window=9 +model.characters=8 +model.random_unknowns=true data.weights.books=5 C=1 logger.project=a",
        ),
        (
            ["model=word2vec"],
            "model.dense=32 trainer.precision=16 trainer.accumulate_grad_batches=8 optimizer.embedding_lr=9",
        ),
        (["task=sample_pairs", "similarity=dot"], "C=5 +task.language=fr +task.epochs=3 task.folds=3"),
    ],
)
def test_each_setting_without_an_effect_is_named(corpus_folder, usual, unused):
    common = [f"data.path={corpus_folder}", "model.width=8", "task=none", "trainer.max_steps=0", *QUIET, *usual]
    assert "no effect" not in succeed("train", *common).err
    warned = [
        line.split()[1] for line in succeed("train", *common, *unused.split()).err.splitlines() if "no effect" in line
    ]
    assert set(warned) == {setting.lstrip("+").partition("=")[0] for setting in unused.split()}
