"""A component: its target, its arguments, and what a run records of it."""

from fractions import Fraction
from functools import partial

import pytest

from wicexp.components.component import Component
from wicexp.errors import WicexpError
from wicexp.similarity.fitted import cosines


def window(size, stride=1):
    return size, stride


def test_its_repr_shows_the_key_the_target_and_the_arguments():
    component = Component.of("callbacks.half", partial(Fraction, denominator=2))
    assert repr(component) == "Component(callbacks.half: fractions.Fraction, denominator=2)"


def test_a_target_may_be_a_registered_name():
    assert Component.of("similarity", {"_target_": "similarities:cosine"}).target is cosines


def test_an_argument_with_a_target_is_built_unless_it_is_partial():
    half = {"_target_": "fractions.Fraction", "numerator": 1, "denominator": 2}
    size, stride = Component("model", window, {"size": half, "stride": half | {"_partial_": True}}).build()
    assert size == Fraction(1, 2)
    assert stride() == Fraction(1, 2)


def test_the_first_unknown_argument_is_named_with_the_nearest_known_one():
    with pytest.raises(WicexpError, match=r"no setting model\.strid\. Did you mean model\.stride"):
        Component("model", window, {"size": 1, "zebra": 2, "strid": 2}).check()
