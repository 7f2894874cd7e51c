"""A model's verdict on two uses of a word."""

import pickle
from pathlib import Path

import pytest

import wicexp


def test_a_use_and_itself_have_the_same_sense(trained):
    assert wicexp.load(trained).compare("The light was on.", "The light was on.", "light")[:2] == (True, 1)


def test_a_verdict_unpacks_into_four_and_still_shows_its_score():
    verdict = wicexp.Verdict(None, None, score=0.25)._replace(id="7")
    assert tuple(verdict) == (None, None, (), "7")
    assert verdict._asdict()["score"] == 0.25
    assert "score=0.25" in repr(verdict)
    assert pickle.loads(pickle.dumps(verdict)).score == 0.25


def test_a_model_prints_where_it_came_from_and_what_was_fitted(trained):
    model = wicexp.load(trained)
    assert repr(model).startswith(f"Model('{trained}', encoder=")
    assert f"similarity='{model.similarity.kind}'" in repr(model)


def test_the_advice_to_train_a_classifier_is_a_command_that_keeps_the_config_dir(trained):
    Path("my idea").mkdir()
    with pytest.raises(wicexp.WicexpError) as error:
        wicexp.load(trained, config_dir="my idea").classify(["A dull film."])
    assert f"wicexp evaluate --config-dir 'my idea' model_dir={trained} task=imdb" in str(error.value)
