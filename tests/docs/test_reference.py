"""The docs name every key and every public name."""

import inspect
import re

import pytest
from support.running import ROOT

import wicexp
from wicexp.config.build import known_keys
from wicexp.config.schema import SweepConfig


def test_every_key_is_documented():
    documented = set(re.findall(r"`([\w.]+)`", (ROOT / "docs" / "configuration.md").read_text()))
    keys = {key for key in known_keys(SweepConfig) if not key.endswith(".name")} | {"model.window"}
    assert keys - documented == set()


@pytest.mark.usefixtures("_examples_at_hand")
def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs/python.md").read_text()
    assert [name for name in wicexp.__all__ if getattr(wicexp, name) and f"`{name}" not in reference] == []


def public_callables():
    """Yield each public function, and each public method of `Model` and `Results`."""
    for name in wicexp.__all__:
        if inspect.isfunction(getattr(wicexp, name)):
            yield getattr(wicexp, name)
    documented_methods = "compare score stream_scores embed embed_word tokenize substitutes disambiguate senses change"
    for name in [*documented_methods.split(), "search", "tag", "classify", "save", "push_to_hub"]:
        yield getattr(wicexp.Model, name)
    yield wicexp.Results.rows
    yield wicexp.Results.dev_metric


def test_every_public_function_explains_its_arguments_and_its_result():
    unexplained = []
    for function in public_callables():
        docstring = inspect.getdoc(function)
        signature = inspect.signature(function)
        for name in signature.parameters:
            if name != "self" and not re.search(rf"^\s+\**{name}:", docstring, re.M):
                unexplained.append(f"{function.__qualname__}({name})")
        if signature.return_annotation not in (None, "None") and not re.search("^(Returns|Yields):", docstring, re.M):
            unexplained.append(f"the result of {function.__qualname__}")
    assert unexplained == []


def test_every_public_class_has_a_docstring_of_its_own():
    classes = [getattr(wicexp, name) for name in wicexp.__all__ if inspect.isclass(getattr(wicexp, name))]
    generated = [kind.__name__ for kind in classes if (kind.__doc__ or "").startswith(f"{kind.__name__}(")]
    missing = [kind.__name__ for kind in classes if not kind.__doc__]
    assert generated + missing == []
