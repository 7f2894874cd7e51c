"""Finding a user's components, and the messages for faulty ones."""

import sys
import tomllib
from pathlib import Path

import pytest
from support.running import EXAMPLES, refusal, results, run, succeed
from support.user_components import OWN_MODEL, SCORE

import wicexp
from wicexp.components import registry


@pytest.mark.usefixtures("_examples_at_hand")
@pytest.mark.parametrize(
    ("source", "setting", "cause"),
    [
        ("", "model_dir=py:absent.A", "Cannot import py:absent.A: there is no module absent"),
        ("", "model_dir=py:mine.A", "mine has no A"),
        ("", "model_dir=py:mine", "write the module and the name"),
        ("import no_such_library", "model_dir=py:mine.A", "mine.py, line 4: No module named 'no_such_library'"),
        ("def broken(:", "model_dir=py:mine.A", "mine.py, line 4"),
        ("class A: pass", "model_dir=py:mine.A", "The encoder A is not a subclass of wicexp.Encoder"),
        ("class A(wicexp.Encoder): pass", "model_dir=py:mine.A", "The encoder A has no method encode"),
        ("class A(wicexp.Encoder):\n def __init__(self, width): pass", "model_dir=py:mine.A", "A cannot be called"),
        (
            "class A(wicexp.Encoder):\n def encode(self, w): return np.ones(4)",
            "model_dir=py:mine.A",
            "A returned the shape (4,)",
        ),
        (
            "class A(wicexp.Encoder):\n def encode(self, w): return np.ones((3, 4))",
            "model_dir=py:mine.A",
            "A returned the shape (3, 4)",
        ),
        ("class A(wicexp.Encoder):\n def encode(self, w): pass", "model_dir=py:mine.A", "A returned NoneType"),
        (
            "class A(wicexp.Encoder):\n def encode(self, w): return np.full((len(w), 2), np.nan if len(w) > 9 else 1)",
            "model_dir=py:mine.A",
            "The encoder A returned NaN",
        ),
        (
            "class A(wicexp.Encoder):\n def encode_tokens(self, some, states): yield 0, np.ones((len(some[0]), 2))",
            "model_dir=py:mine.A",
            "A gave no vectors for",
        ),
        ("def f(a, b): return a * b", "similarity=py:mine.f", "The similarity py:mine.f returned the shape (180, 128)"),
        ("def f(a, b): return a.sum(1) * np.nan", "similarity=py:mine.f", "py:mine.f returned NaN"),
        ("def f(a): return a", "similarity=py:mine.f", "f cannot be called"),
        ("f = 3", "similarity=py:mine.f", "neither a function"),
        ("", "similarity=manhattan", "give one of weighted, dot, cosine, best"),
        ("class T(wicexp.Task): pass", "task=t", "The task T has no method run"),
        ("class T(wicexp.Task):\n def run(self, e): return 0.5", "task=t", "The task t returned 0.5"),
        (
            "class T(wicexp.Task):\n def run(self, e): return {'f1': np.nan}",
            "task=t",
            "The task t returned nan as test/f1",
        ),
        (
            "class T(wicexp.Task):\n def run(self, e): return {'f1': 1, 'gap': 0}",
            "task=t",
            "The task t has no attribute metric",
        ),
        ("class T(wicexp.Task):\n def __init__(self, size): pass", "task=t", "missing a required argument: 'size'"),
        ("", "task=t", "Cannot import task._target_=mine.T"),
        (
            "class T(wicexp.Task):\n metric = 'spearman'\n def run(self, e):\n"
            "  return self.outcome({'test': wicexp.Items([1, 2])}, [wicexp.Scores({}, {'test': [1]})])",
            "task=t",
            "The task t returned the shape (1,)",
        ),
    ],
)
def test_a_faulty_component_gets_one_message_that_names_it(my_module, trained, source, setting, cause):
    my_module(source)
    Path("conf/task").mkdir(parents=True)
    Path("conf/task/t.yaml").write_text("_target_: mine.T\n")
    assert cause in refusal("evaluate", "--config-dir", "conf", f"model_dir={trained}", *SCORE, setting)


@pytest.mark.usefixtures("_examples_at_hand")
@pytest.mark.parametrize(
    ("source", "setting"),
    [
        ("{}['key']", "model_dir=py:mine.A"),
        ("class A(wicexp.Encoder):\n def __init__(self): {}['key']", "model_dir=py:mine.A"),
        ("class A(wicexp.Encoder):\n def encode(self, words): {}['key']", "model_dir=py:mine.A"),
        ("def f(a, b): {}['key']", "similarity=py:mine.f"),
        ("class T(wicexp.Task):\n def __init__(self): {}['key']", "task=t"),
    ],
)
def test_an_error_in_the_users_code_keeps_its_traceback(my_module, trained, source, setting):
    my_module(source)
    Path("conf/task").mkdir(parents=True)
    Path("conf/task/t.yaml").write_text("_target_: mine.T\n")
    with pytest.raises(KeyError) as error:
        run("evaluate", "--config-dir", "conf", f"model_dir={trained}", *SCORE, setting)
    assert error.traceback[-1].path.name == "mine.py"


@pytest.mark.usefixtures("_examples_at_hand")
def test_an_installed_packages_entry_points_name_its_components(corpus_folder, my_module):
    groups = tomllib.loads((EXAMPLES / "gru/pyproject.toml").read_text())["project"]["entry-points"]
    groups |= {"wicexp.similarities": {"manhattan": "my_idea:manhattan"}, "wicexp.tasks": {"sizes": "mine:Sizes"}}
    my_module("class Sizes(wicexp.Task):\n def run(self, encoder): return {'size': encoder.width('predictor')}")
    Path("site/gru-1.dist-info").mkdir(parents=True)
    Path("site/gru-1.dist-info/METADATA").write_text("Name: gru\nVersion: 1\n")
    lines = []
    for group, entries in groups.items():
        lines.append(f"[{group}]\n")
        lines += [f"{name} = {path}\n" for name, path in entries.items()]
    Path("site/gru-1.dist-info/entry_points.txt").write_text("".join(lines))
    sys.path += [str(Path("site").resolve()), str(EXAMPLES / "gru")]
    registry._read_entry_points.cache_clear()
    settings = [*OWN_MODEL, f"data.path={corpus_folder}", "model=gru", "model.width=8", "trainer.max_steps=2"]
    succeed("train", *settings, "task=[sample_pairs,sizes]", "similarity=manhattan", "run_dir=run")
    for path in Path("run/model").iterdir():
        assert b"gru_model" not in path.read_bytes()
        assert b"my_idea" not in path.read_bytes()
    succeed("evaluate", "model_dir=run", *SCORE, "similarity=saved", "run_dir=again")
    assert results("again")[0]["metrics"]["test/accuracy"] == results("run")[1]["metrics"]["test/accuracy"]
    assert results("run")[2]["metrics"] == {"test/size": 16}


def test_a_name_of_wicexps_own_cannot_be_registered_again():
    with pytest.raises(wicexp.WicexpError, match="Register yours under another name"):
        wicexp.register("similarities", "cosine", min)
