"""The Encoder interface, and the refusals for what an encoder cannot do."""

import numpy as np
import pytest

import wicexp
from wicexp.models.protocols import as_language_model, predict_substitutes, start_tuning

USE = wicexp.Use(("a", "bank"), 1)


class Lengths(wicexp.Encoder):
    def encode(self, words):
        return np.array([[len(word), len(words)] for word in words])


def test_repr_shows_the_states_once_they_are_known_and_never_runs_the_encoder():
    encoder = Lengths()
    assert repr(encoder) == "<Lengths>"
    encoder.width("hidden")
    assert repr(encoder) == "<Lengths with the states hidden (2)>"


def test_a_word_of_several_tokens_gets_their_mean():
    use = wicexp.Use(("a", "bank-s"), 1)
    assert Lengths().encode_uses([use], ["hidden"])["hidden"].tolist() == [[2, 4]]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (start_tuning, "Lengths has no network to fine-tune.*TorchEncoder"),
        (lambda encoder: predict_substitutes(encoder, USE), "Lengths is no language model"),
        (as_language_model, r"task=lm needs a language model.*Lengths has no method loss\(examples\)"),
    ],
)
def test_an_ability_that_an_encoder_lacks_is_refused_with_its_name(ask, message):
    with pytest.raises(wicexp.WicexpError, match=message):
        ask(Lengths())
