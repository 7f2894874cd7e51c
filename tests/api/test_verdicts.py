"""A model's verdict on two uses of a word."""

import wicexp


def test_a_use_and_itself_have_the_same_sense(trained):
    assert wicexp.load(trained).compare("The light was on.", "The light was on.", "light")[:2] == (True, 1)
