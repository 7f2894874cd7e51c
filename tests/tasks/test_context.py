"""The vectors that a task gets from its context."""

import numpy as np
import pytest
from support.sample_splits import SPLITS

import wicexp
from wicexp.errors import WicexpError
from wicexp.models.custom.encoder import as_encoder
from wicexp.tasks.context import TaskContext

PAIRS = SPLITS["dev"].pairs[:5]
USES = [use for pair in PAIRS for use in pair.uses]


class Positions(wicexp.Encoder):
    def encode(self, words):
        positions = np.arange(len(words))
        return {"narrow": positions[:, None], "wide": np.stack([positions, -positions, 0 * positions], axis=1)}


@pytest.fixture
def encoder():
    return as_encoder(Positions())


def test_single_uses_give_one_row_each_in_every_state(encoder):
    vectors = TaskContext().vectors(encoder, USES)
    assert vectors["narrow"].tolist() == [[use.focus] for use in USES]
    assert vectors["wide"].shape == (10, 3)


def test_pairs_give_the_vectors_of_their_two_uses(encoder):
    context = TaskContext(state="wide")
    of_pairs = context.vectors(encoder, PAIRS)
    assert list(of_pairs) == ["wide"]
    assert np.array_equal(of_pairs["wide"], context.vectors(encoder, USES)["wide"].reshape(5, 2, 3))


@pytest.mark.parametrize(("items", "cause"), [(["a bank"], "was given 'a bank'"), ([*PAIRS, *USES], "was given both")])
def test_anything_but_pairs_or_uses_is_refused(encoder, items, cause):
    with pytest.raises(WicexpError, match=cause):
        TaskContext().vectors(encoder, items)
