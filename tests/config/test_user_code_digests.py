"""A finished run never stands for edited code or other arguments."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support.made_up import write
from support.running import EXAMPLES, ON_SAMPLE, QUIET, refusal, spawn, succeed
from support.user_components import LENGTHS, SCORE

import wicexp
from wicexp.components.user_code import definition_digest
from wicexp.errors import WicexpError

ENCODER = """
class Enc(wicexp.Encoder):
    def encode(self, words):
        from helper import size
        return [[size(word), 1] for word in words]
def make():
    return Enc()
"""
HELPER = ["def size(word):", "    return len(word) if len(word) < 9 else {}"]


class Window(wicexp.Encoder):
    """On a short sentence, every reach gives the same vectors."""

    def __init__(self, reach):
        self.limits = [reach]

    def encode(self, words):
        sizes = np.array([len(word) for word in words])
        reach = self.limits[0]
        return [[sizes[max(0, index - reach) : index + reach].sum(), size] for index, size in enumerate(sizes)]


def distance(first, second, power):
    return -(abs(first - second) ** power).sum(1)


def minkowski(power):
    return lambda first, second: distance(first, second, power)


@pytest.mark.usefixtures("_forget_modules")
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((Window(8), "cosine"), (Window(30), "cosine")),
        ((Window(8), minkowski(0.2)), (Window(8), minkowski(8))),
        ((Window(8), partial(distance, power=0.2)), (Window(8), partial(distance, power=8))),
    ],
)
def test_other_arguments_are_another_run_and_another_row(first, second):
    def evaluate(encoder, similarity, run_dir):
        return wicexp.evaluate(encoder, "sample_pairs", *QUIET, similarity=similarity, run_dir=run_dir)

    assert not evaluate(*first, "run").had_finished
    assert evaluate(*first, "run").had_finished
    with pytest.raises(WicexpError, match="has changed"):
        evaluate(*second, "run")
    evaluate(*second, "other")
    assert "(2)" in succeed("report", "run", "other", "-o", "both.html").out


@pytest.mark.usefixtures("_forget_modules")
def test_an_argument_counts_under_any_name_and_an_open_file_is_left_alone():
    class Slotted:
        __slots__ = ("table",)

        def __init__(self, weights):
            self.table = np.array(weights)

    first, same, other = (definition_digest(Slotted(weights), with_attributes=True) for weights in ([1], [1], [2]))
    assert first == same != other
    with Path("log.txt").open("w") as file:
        definition_digest(partial(distance, power=file))
        file.write("still open")


@pytest.mark.usefixtures("_forget_modules")
def test_an_encoder_that_fills_a_cache_stays_one_model():
    class Remembering(Window):
        def encode(self, words):
            return vars(self).setdefault("memory", {}).setdefault(tuple(words), np.array(super().encode(words)))

    encoder = Remembering(8)
    runs = [wicexp.evaluate(encoder, "sample_pairs", *QUIET, similarity=kind) for kind in ("dot", "cosine")]
    assert "(2)" not in wicexp.write_report(runs, "both.html")


@pytest.mark.usefixtures("_forget_modules")
def test_a_job_can_be_repeated_after_its_encoder_has_filled_a_cache():
    class Remembering(Window):
        def __init__(self, reach):
            super().__init__(reach)
            self.memory = {}

        def encode(self, words):
            return self.memory.setdefault(tuple(words), np.array(super().encode(words)))

    encoder = Remembering(8)
    runs = [wicexp.evaluate(encoder, "sample_pairs", *QUIET, similarity="dot", run_dir="run") for _ in range(2)]
    assert [run.had_finished for run in runs] == [False, True]


@pytest.mark.usefixtures("_forget_modules")
def test_an_edit_to_a_helper_that_no_probe_reaches_is_noticed(my_module):
    my_module(ENCODER)
    command = ["evaluate", "model_dir=py:mine.make", "similarity=dot", *ON_SAMPLE, "run_dir=run"]
    write("helper.py", [line.format(9) for line in HELPER])
    succeed(*command)
    assert "already finished" in succeed(*command).out
    write("helper.py", [line.format(100) for line in HELPER])
    assert "a helper of the model has changed" in refusal(*command)


@pytest.mark.usefixtures("_forget_modules")
def test_an_edit_to_the_network_beside_a_lightning_module_is_noticed(corpus_folder):
    source = (EXAMPLES / "gru/gru_model.py").read_text()
    write("idea/idea.py", [source, "DROPOUT = 0.1"])
    write("idea/model/mine.yaml", ["_target_: idea.GruModel", "width: 8"])
    command = ["train", "--config-dir", "idea", "model=mine", "data=text", f"data.path={corpus_folder}", "task=none"]
    command += ["trainer.max_steps=1", "trainer.limit_val_batches=0", *QUIET, "run_dir=run"]
    succeed(*command)
    write("idea/idea.py", [source, "DROPOUT = 0.9"])
    assert "of the model has changed" in refusal(*command)


@pytest.mark.slow
def test_a_script_is_known_by_the_code_that_its_encoder_uses_and_not_by_the_rest():
    script = """
import wicexp
LONGEST = {longest}
def size(word):
    return min(len(word), LONGEST)
class Enc(wicexp.Encoder):
    def encode(self, words):
        return [[size(word), 1] for word in words]
try:
    results = wicexp.evaluate(Enc(), "sample_pairs", "logger=none", "report=false", similarity="dot", run_dir="run")
    print(results.had_finished)
except wicexp.WicexpError as error:
    print(error)  # {comment}
"""
    printed = []
    for longest, comment in ((9, "first"), (9, "edited"), (10, "edited")):
        Path("script.py").write_text(script.format(longest=longest, comment=comment))
        printed.append(spawn([sys.executable, "script.py"]).out.strip())
    assert printed[:2] == ["False", "True"]
    assert "has changed" in printed[2]


@pytest.mark.usefixtures("_examples_at_hand")
def test_edited_code_is_never_answered_from_an_earlier_run(my_module):
    command = ["evaluate", "model_dir=py:mine.Lengths", "similarity=py:mine.gap", *SCORE]
    my_module(LENGTHS + "def gap(a, b):\n    return -abs(a - b).sum(1)\n")
    succeed(*command, "run_dir=run")
    my_module(LENGTHS + "def gap(a, b):\n    return -abs(a - b).max(1)\n")
    assert "the code of py:mine.gap has changed" in refusal(*command, "run_dir=run")
    succeed(*command, "run_dir=edited")
    assert "gap (2)" in succeed("report", "run", "edited").out
    my_module(LENGTHS.replace("len(words)", "1") + "def gap(a, b):\n    return -abs(a - b).sum(1)\n")
    assert "has changed" in refusal(*command, "run_dir=run")


def test_a_subclass_of_a_saved_encoder_is_not_answered_from_that_ones_cache(trained):
    base = wicexp.load(trained).encoder

    class Blind(type(base)):
        def encode_tokens(self, sentences, states):
            for index, vectors in super().encode_tokens(sentences, states):
                yield index, {state: 0 * rows for state, rows in vectors.items()}

    blind = wicexp.evaluate(Blind(base.network, base.vocabulary, base.tokenizer, 50), *SCORE, similarity="dot")
    assert {record.metrics["dev/accuracy"] for record in blind.records} == {0.5}
    assert not (blind.run_dir / "model").exists()
