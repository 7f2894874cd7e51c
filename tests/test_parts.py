"""A user's own encoder, similarity, task and model, and the messages for faulty ones."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr
from support import EXAMPLES, QUIET, ROOT, TINY, controls, refusal, results, run, succeed, table

import wicexp
from wicexp import registry
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

SCORE = ["task=sample_pairs", *QUIET]
LENGTHS = """
class Lengths(wicexp.Encoder):
    def encode(self, words):
        return np.array([[len(word), len(words)] for word in words])
"""
OWN_MODEL = [setting for setting in TINY if not setting.startswith("model.")]


@pytest.fixture(autouse=True)
def _examples_at_hand(my_module):
    sys.path.append(str(EXAMPLES))


def test_an_outside_encoder_and_similarity_agree_both_ways_and_share_a_report_with_a_trained_model(trained):
    from my_idea import Neighbours, manhattan

    succeed("evaluate", "model_dir=py:my_idea.Neighbours", "similarity=py:my_idea.manhattan", *SCORE, "run_dir=typed")
    found = wicexp.evaluate(Neighbours(), *SCORE, similarity=manhattan, run_dir="called")
    assert results("typed") == results("called") and not Path("typed/model").exists()
    same = [verdict.same for verdict in found.model.score(SAMPLE_PAIRS / "test.data.txt")]
    gold = [label == "T" for label in (SAMPLE_PAIRS / "test.gold.txt").read_text().split()]
    assert np.mean(np.equal(same, gold)) == results("typed")[0]["metrics"]["test/accuracy"]
    succeed("report", "typed", "called", trained, "-o", "all.html")
    (row,) = [row for row in table("all/sample_pairs-accuracy.csv") if row["model"] == "Neighbours"]
    assert row["similarity"] == "manhattan" and "paper test" not in row
    assert any("Neighbours" in row["A"] + row["B"] for row in table("all/sample_pairs-comparisons.csv"))


def test_an_outside_encoder_gets_a_sweep_with_controls_and_its_own_states(my_module):
    my_module("""
    class Two:
        def encode(self, words):
            return {"size": torch.tensor([[len(word), 1.0] for word in words]), "place": np.eye(99)[: len(words)]}
    """)
    succeed("sweep", "model_dir=py:mine.Two", *SCORE, "C=1", "run_dir=all")
    assert {row["params"]["state"] for row in results("all")} == {"size", "place", "all"}
    assert {row["params"]["control"] for row in controls("all")} == {"word vectors", "word overlap", "majority class"}
    assert "give one of size, place" in refusal("evaluate", "model_dir=py:mine.Two", "state=hidden", *SCORE)


def test_edited_code_is_never_answered_from_an_earlier_run_or_the_cache(my_module, trained):
    command = ["evaluate", "model_dir=py:mine.Lengths", "similarity=py:mine.gap", *SCORE]
    my_module(LENGTHS + "def gap(a, b):\n    return -abs(a - b).sum(1)\n")
    succeed(*command, "run_dir=run")
    my_module(LENGTHS + "def gap(a, b):\n    return -abs(a - b).max(1)\n")
    assert "the code of py:mine.gap has changed" in refusal(*command, "run_dir=run")
    succeed(*command, "run_dir=edited")
    assert "gap (2)" in succeed("report", "run", "edited").out
    my_module(LENGTHS.replace("len(words)", "1") + "def gap(a, b):\n    return -abs(a - b).sum(1)\n")
    assert "has changed" in refusal(*command, "run_dir=run")
    base = wicexp.load(trained).encoder

    class Blind(type(base)):
        def encode_tokens(self, sentences, states):
            for index, found in super().encode_tokens(sentences, states):
                yield index, {state: 0 * rows for state, rows in found.items()}

    blind = wicexp.evaluate(Blind(base.network, base.vocabulary, base.tokenizer, 50), *SCORE, similarity="dot")
    assert {record.metrics["dev/accuracy"] for record in blind.records} == {0.5} and not (
        blind.run_dir / "model"
    ).exists()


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


@pytest.mark.parametrize(
    ("source", "setting", "cause"),
    [
        ("", "model_dir=py:absent.A", "Cannot import py:absent.A: there is no module absent"),
        ("", "model_dir=py:mine.A", "mine has no A"),
        ("", "model_dir=py:mine", "write the module and the name"),
        ("import no_such_library", "model_dir=py:mine.A", "mine.py, line 4: No module named 'no_such_library'"),
        ("def broken(:", "model_dir=py:mine.A", "mine.py, line 4"),
        ("class A: pass", "model_dir=py:mine.A", "The encoder A has no method encode"),
        ("class A(wicexp.Encoder): pass", "model_dir=py:mine.A", "The encoder A has no method encode"),
        ("class A:\n def __init__(self, width): pass", "model_dir=py:mine.A", "A cannot be called"),
        ("class A:\n def encode(self, w): return np.ones(4)", "model_dir=py:mine.A", "A returned the shape (4,)"),
        (
            "class A:\n def encode(self, w): return np.ones((3, 4))",
            "model_dir=py:mine.A",
            "A returned the shape (3, 4)",
        ),
        ("class A:\n def encode(self, w): pass", "model_dir=py:mine.A", "A returned NoneType"),
        (
            "class A:\n def encode(self, w): return np.full((len(w), 2), np.nan if len(w) > 9 else 1)",
            "model_dir=py:mine.A",
            "The encoder A returned NaN",
        ),
        (
            "class A:\n def encode_tokens(self, some, states): yield 0, np.ones((len(some[0]), 2))",
            "model_dir=py:mine.A",
            "A gave no vectors for",
        ),
        ("def f(a, b): return a * b", "similarity=py:mine.f", "The similarity py:mine.f returned the shape (180, 128)"),
        ("def f(a, b): return a.sum(1) * np.nan", "similarity=py:mine.f", "py:mine.f returned NaN"),
        ("def f(a): return a", "similarity=py:mine.f", "f cannot be called"),
        ("f = 3", "similarity=py:mine.f", "neither a function"),
        ("", "similarity=manhattan", "give one of weighted, dot, cosine, best"),
        ("class T: pass", "task=t", "The task T has no method run"),
        ("class T:\n def run(self, e): return 0.5", "task=t", "The task t returned 0.5"),
        ("class T:\n def run(self, e): return {'f1': np.nan}", "task=t", "The task t returned nan as test/f1"),
        ("class T:\n def run(self, e): return {'f1': 1, 'gap': 0}", "task=t", "The task t has no attribute metric"),
        ("class T:\n def __init__(self, size): pass", "task=t", "missing a required argument: 'size'"),
        ("", "task=t", "Cannot import task._target_=mine.T"),
        (
            "class T(wicexp.Task):\n metric = 'spearman'\n def run(self, e):\n"
            "  return self.outcome({'test': wicexp.Items([1, 2])}, [wicexp.Scores({}, {'test': [1]})])",
            "task=t",
            "The task t returned the shape (1,)",
        ),
    ],
)
def test_a_faulty_part_gets_one_message_that_names_it(my_module, trained, source, setting, cause):
    my_module(source)
    Path("conf/task").mkdir(parents=True)
    Path("conf/task/t.yaml").write_text("_target_: mine.T\n")
    assert cause in refusal("evaluate", "--config-dir", "conf", f"model_dir={trained}", *SCORE, setting)


@pytest.mark.parametrize(
    ("source", "setting"),
    [
        ("{}['key']", "model_dir=py:mine.A"),
        ("class A:\n def __init__(self): {}['key']", "model_dir=py:mine.A"),
        ("class A:\n def encode(self, words): {}['key']", "model_dir=py:mine.A"),
        ("def f(a, b): {}['key']", "similarity=py:mine.f"),
        ("class T:\n def __init__(self): {}['key']", "task=t"),
    ],
)
def test_an_error_in_the_users_code_keeps_its_traceback(my_module, trained, source, setting):
    my_module(source)
    Path("conf/task").mkdir(parents=True)
    Path("conf/task/t.yaml").write_text("_target_: mine.T\n")
    with pytest.raises(KeyError) as error:
        run("evaluate", "--config-dir", "conf", f"model_dir={trained}", *SCORE, setting)
    assert error.traceback[-1].path.name == "mine.py"


@pytest.mark.parametrize(("name", "key"), [("config.json", "encoder"), ("similarity.json", "kind")])
@pytest.mark.parametrize("kind", ["py:mine.Lengths", "mine:Lengths", "unknown"])
def test_a_model_folder_runs_no_code(my_module, trained, name, key, kind):
    my_module(LENGTHS)
    path = Path(shutil.copytree(trained / "model", "model"), name)
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: kind}))
    with pytest.raises(wicexp.WicexpError, match=f"{name} names the kind '{kind}'"):
        wicexp.load("model")
    assert "mine" not in sys.modules


def test_a_new_data_set_is_one_file(trained):
    shutil.copytree(EXAMPLES, "examples", ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    out = succeed(
        "evaluate", f"model_dir={trained}", "task=my_pairs", *QUIET, "--config-dir", "examples", "run_dir=run"
    ).out
    assert "My model-labelled pairs" in out and {row["task"] for row in results("run")} == {"my_pairs"}
    succeed(
        "evaluate",
        f"model_dir={trained}",
        "task=pairs",
        "task.path=examples/my_pairs.csv",
        "task.folds=3",
        *QUIET,
        "run_dir=plain",
    )
    assert [row["metrics"] for row in results("run")] == [row["metrics"] for row in results("plain")]


def test_a_new_kind_of_task_is_one_folder_and_its_report_needs_none_of_its_code(trained):
    folder = shutil.copytree(EXAMPLES / "ratings", "ratings")
    command = ["evaluate", "--config-dir", folder, f"model_dir={trained}", "task=ratings", *QUIET]
    assert "Rated pairs: spearman" in succeed(*command, "run_dir=run").out
    assert "RatedPairs does not take it" in refusal(*command, "task.colour=red")
    assert "has no key test" in refusal(*command, "task=[ratings,sample_pairs]", "task.test=false")
    first, answers = results("run")[0], table("run/predictions/test.csv")
    expected = spearmanr([float(row["score"]) for row in answers], [float(row["label"]) for row in answers]).statistic
    assert first["chosen"] and first["metrics"]["test/spearman"] == pytest.approx(expected)
    assert first["metrics"]["test/spearman_low"] < expected < first["metrics"]["test/spearman_high"]
    shutil.rmtree(folder)
    del sys.modules["rated_pairs"]
    out = succeed("report", "run").out
    assert "Paired bootstrap" in out and "accuracy" not in out and "nothing was chosen" in out
    assert (
        "against its rating" in Path("run/report.html").read_text() and Path("run/report/ratings-spearman.png").exists()
    )


def test_a_task_object_is_chosen_on_dev_by_its_own_metric_and_direction(trained):
    class Errors(wicexp.Task):
        metric = wicexp.Metric("error", lambda scores, labels: abs(scores - labels).mean(), higher_is_better=False)

        def run(self, encoder):
            labels = np.arange(30.0)
            offsets = {"far": (3, 0), "near": (1, 2)}
            systems = [
                wicexp.Scores({"state": s}, {"dev": labels + d, "test": labels + t}) for s, (d, t) in offsets.items()
            ]
            control = wicexp.Scores({"control": "zero"}, {"dev": 0 * labels, "test": 0 * labels})
            return self.outcome(dict.fromkeys(["dev", "test"], wicexp.Items(labels)), [control, *systems])

    found = wicexp.evaluate(trained, Errors(), logger=None, run_dir="run")
    assert [record.chosen for record in found.records] == [False, True] and found.dev_metric() == 1
    verdicts = [(row["B"], row["verdict"]) for row in table("run/report/Errors-comparisons.csv")]
    assert verdicts == [("1. far", "B is better"), ("3. zero", "A is better")]


def test_a_task_may_return_plain_metrics(trained):
    class Width:
        def run(self, encoder):
            return {"width": encoder.width("hidden")}

    found = wicexp.evaluate(trained, ["sample_pairs", Width()], logger=None, similarity="dot", run_dir="run")
    assert found.rows()[-1]["test/width"] == 128 and float(table("run/report/Width-width.csv")[0]["test"]) == 128


def test_an_outside_model_trains_resumes_and_is_scored(corpus_folder, interrupt_at):
    command = ["train", "--config-dir", EXAMPLES / "gru", "model=gru", *OWN_MODEL, f"data.path={corpus_folder}"]
    command += ["model.width=8", "optimizer.lr=0.05", "task=sample_pairs", "similarity=dot", "trainer.max_steps=12"]
    assert "not a registered kind" in succeed(*command, "trainer.log_every_n_steps=3", "run_dir=whole").err
    interrupt_at(5)
    assert run(*command, "run_dir=run").code == 143 and "from step 5" in succeed(*command, "run_dir=run").err
    assert results("run")[0]["metrics"]["valid/loss"] == results("whole")[0]["metrics"]["valid/loss"] < 6
    assert results("run")[1:] == results("whole")[1:] and table("whole/metrics.csv")[0]["train/loss"]
    assert "gru" in succeed("report", "run").out and "There is no setting model.cells" in refusal(
        *command, "model.cells=3"
    )


def test_an_installed_packages_entry_points_name_its_parts(corpus_folder, my_module):
    groups = tomllib.loads((EXAMPLES / "gru/pyproject.toml").read_text())["project"]["entry-points"]
    groups |= {"wicexp.similarities": {"manhattan": "my_idea:manhattan"}, "wicexp.tasks": {"sizes": "mine:Sizes"}}
    my_module("class Sizes:\n def run(self, encoder): return {'size': encoder.width('predictor')}")
    Path("site/gru-1.dist-info").mkdir(parents=True)
    Path("site/gru-1.dist-info/METADATA").write_text("Name: gru\nVersion: 1\n")
    lines = (f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items()) for group, entries in groups.items())
    Path("site/gru-1.dist-info/entry_points.txt").write_text("".join(lines))
    sys.path += [str(Path("site").resolve()), str(EXAMPLES / "gru")]
    registry._read_entry_points.cache_clear()
    settings = [*OWN_MODEL, f"data.path={corpus_folder}", "model=gru", "model.width=8", "trainer.max_steps=2"]
    succeed("train", *settings, "task=[sample_pairs,sizes]", "similarity=manhattan", "run_dir=run")
    assert not any(
        b"gru_model" in path.read_bytes() or b"my_idea" in path.read_bytes() for path in Path("run/model").iterdir()
    )
    succeed("evaluate", "model_dir=run", *SCORE, "similarity=saved", "run_dir=again")
    assert results("again")[0]["metrics"]["test/accuracy"] == results("run")[1]["metrics"]["test/accuracy"]
    assert results("run")[2]["metrics"] == {"test/size": 16}
    with pytest.raises(wicexp.WicexpError, match="Register yours under another name"):
        wicexp.register("similarities", "cosine", min)


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs/python.md").read_text()
    assert [name for name in wicexp.__all__ if getattr(wicexp, name) and f"`{name}" not in reference] == []
