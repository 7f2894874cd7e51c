"""The state that joins a word's sense vector with its neighbours'."""

import numpy as np
import pytest

from wicexp.models.sense.neighbours import join_neighbours

AXES = np.eye(4, dtype=np.float32)


def test_the_cosine_is_a_weighted_mean_of_the_words_and_of_their_neighbours():
    target = join_neighbours(AXES[[0, 1]])[0]
    same_word = join_neighbours(AXES[[0, 2]])[0]
    same_neighbour = join_neighbours(AXES[[2, 1]])[0]
    assert target @ same_word == pytest.approx(0.6)
    assert target @ same_neighbour == pytest.approx(0.4)


def test_a_nearer_neighbour_counts_more():
    _, near, far, _ = join_neighbours(AXES[[0, 1, 2]])[0, 4:]
    assert near > far > 0


def test_a_word_alone_has_a_unit_vector():
    assert np.linalg.norm(join_neighbours(AXES[[0]])) == pytest.approx(1)
