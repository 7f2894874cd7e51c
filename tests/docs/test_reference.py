"""The reference has every command, flag, setting and public name, and the true signatures."""

import inspect
import operator
import re

import pytest
from support.doc_pages import PAGES, code_blocks
from support.running import ROOT, succeed

import wicexp
from wicexp.cli.main import COMMANDS
from wicexp.config.build import known_keys
from wicexp.config.schema import SweepConfig

REFERENCE = PAGES["reference.md"]
JOBS = ["train", "evaluate", "sweep", "prepare"]
COMMANDS_WITHOUT_A_MODEL = ["push", "report", "dashboard", "bench"]
PUBLIC_METHODS = "compare score stream_scores embed embed_word tokenize substitutes disambiguate senses change search"
PUBLIC_METHODS += " tag classify save push_to_hub"


def names_in(text):
    return set(re.findall(r"`([\w.]+)`", text))


def public_callables():
    """Yield each public function, and each public method of `Model` and `Results`."""
    for name in wicexp.__all__:
        if inspect.isfunction(getattr(wicexp, name)):
            yield getattr(wicexp, name)
    for name in PUBLIC_METHODS.split():
        yield getattr(wicexp.Model, name)
    yield wicexp.Results.rows
    yield wicexp.Results.dev_metric


def documented_signatures():
    """Return the arguments that the reference shows for each function, by the function's name."""
    text = "".join(block for _, block in code_blocks("reference.md")).replace("\n    ", " ")
    return dict(re.findall(r"^([\w.]+)(\(.*\))(?: -> .*)?$", text, re.M))


def test_the_reference_has_every_setting_and_no_other():
    keys = {key for key in known_keys(SweepConfig) if not key.endswith(".name")}
    assert keys - names_in(REFERENCE) == set()
    documented = {name for name in names_in(REFERENCE) if re.fullmatch(r"(model|data|task|trainer)\.[a-z_]+", name)}
    assert documented - keys == set()


def test_every_value_of_a_group_is_documented():
    documented = names_in(REFERENCE + PAGES["evaluating.md"])
    values = {path.stem for path in ROOT.glob("conf/*/*.yaml") if path.parent.name != "trainer"}
    assert values - documented == set()


@pytest.mark.parametrize("command", [command for command in COMMANDS if command not in JOBS])
def test_the_reference_has_every_flag_of_a_command_and_no_other(command):
    documented = set()
    for subject, options in re.findall(r"^\| (.*?) \| (`--.*) \|$", REFERENCE, re.M):
        is_shared = subject == "Each of the above" and command not in COMMANDS_WITHOUT_A_MODEL
        if is_shared or re.search(rf"`{command}\b", subject):
            documented.update(re.findall(r"--[\w-]+", options))
    offered = re.findall(r"^  (?:-\w(?: \S+)?, )?(--[\w-]+)", succeed(command, "--help").out, re.M)
    assert documented == set(offered) - {"--help"}


@pytest.mark.usefixtures("_examples_at_hand")
def test_every_public_name_is_in_the_reference():
    assert [name for name in wicexp.__all__ if not re.search(rf"`{name}`|^{name}[(.]", REFERENCE, re.M)] == []


def test_the_reference_has_the_true_signature_of_every_public_function():
    documented = documented_signatures()
    assert {function.__qualname__ for function in public_callables()} <= documented.keys()
    actual = {}
    for name in documented:
        parameters = inspect.signature(operator.attrgetter(name)(wicexp)).parameters.values()
        untyped = [item.replace(annotation=item.empty) for item in parameters if item.name != "self"]
        actual[name] = str(inspect.Signature(untyped))
    assert documented == actual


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
