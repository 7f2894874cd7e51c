"""A user's own similarity."""

from pathlib import Path

import pytest
from support.running import QUIET, results, succeed
from support.user_components import LENGTHS

import wicexp


@pytest.mark.usefixtures("_examples_at_hand")
def test_a_similarity_subclass_is_fitted_and_a_distance_is_warned_of(my_module):
    class Distance(wicexp.Similarity):
        def scores(self, vectors):
            return abs(vectors[:, 0] - vectors[:, 1]).sum(1)

    rows = [f"a,a {'b ' * (n % 7)},a {'b ' * (n % 7 + 3 * (n % 2))},{1 - n % 2}" for n in range(60)]
    Path("pairs.csv").write_text("\n".join(["word,sentence1,sentence2,label", *rows]))
    my_module(LENGTHS + "def apart(a, b):\n    return abs(a - b).sum(1)\n")
    command = ["model_dir=py:mine.Lengths", "task=pairs", "task.path=pairs.csv", *QUIET]
    assert "return its negative" in succeed("evaluate", *command, "similarity=py:mine.apart", "run_dir=run").err
    assert wicexp.evaluate(*command, similarity=Distance()).records[0].metrics == results("run")[0]["metrics"]
