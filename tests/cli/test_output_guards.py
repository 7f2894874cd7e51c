"""No command loses an input, a file of the user's own, or half of a pair of outputs."""

import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.made_up import write
from support.running import INPUTS, refusal, run, snapshot, spawn, succeed
from support.word_uses import ORACLE, WORD, uses

from wicexp.io import drafts
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

CHANGE = ["change", ORACLE, "old.csv", "new.csv", "--words", WORD]
# Each command with a place for one output, and all that it reads.
AIMED = [
    ("score model dev.data.txt -o {}", ["dev.data.txt", "dev.gold.txt", "model/vocab.txt", "model/new.csv"]),
    ("embed vectors.txt lines.txt -o {}", ["vectors.txt", "lines.txt"]),
    ("embed model lines.txt -o out.npz --tokens {}", ["lines.txt", "model/model.safetensors", "out.npz"]),
    ("classify model lines.txt -o {}", ["lines.txt", "model/vocab.txt"]),
    ("disambiguate vectors.txt lines.txt -o {}", ["vectors.txt", "lines.txt", "data/wordnet/index.sense"]),
    (
        f"senses model {WORD} old new.csv --csv {{}}",
        ["new.csv", "old/texts.txt", "old/uses.csv", "elsewhere/linked.csv"],
    ),
    (f"senses model {WORD} old -o x.png --csv {{}}", ["x.png", "model/vocab.txt"]),
    (f"senses model {WORD} o*.csv --csv {{}}", ["old.csv", "output.csv"]),
    (f"senses model {WORD} old -o {{}}", ["old/plot.png", "model/plot.png"]),
    ("change model old.csv new.csv --words-file words.csv -o {}", ["old.html", "new.html", "words.html", "model"]),
    (f"change model old new --words {WORD} -o {{}}", ["old", "new/results", "new/page.html", "elsewhere/linked.html"]),
    ("report finished --predictions theirs.html -o {}", ["theirs.html", "finished/model/page.html", "old.html"]),
    ("bench prepare data=text data.path=old --json {}", ["old/texts.txt", "old/figures.json"]),
    ("train data=text data.path=old task=none logger=none run_dir={}", ["old", "old/runs", "old/texts.txt"]),
    ("train data=text data.path=old/**/*.txt task=none logger=none run_dir={}", ["old/run"]),
    ("train -m data=text data.path=old,new task=none logger=none run_dir={}", ["old", "new/runs"]),
    ("sweep data=text data.path=old task=sample_pairs logger=none run_dir={}", ["old", "old/runs"]),
    ("prepare data=text data.path=old cache_dir={}", ["old", "old/cache"]),
    ("evaluate model_dir=model task=lm task.path=old logger=none run_dir={}", ["old/runs", "model", "model/run"]),
    ("sweep model_dir=[model,finished] task=sample_pairs logger=none run_dir={}", ["model", "model/run"]),
]


@pytest.fixture
def inputs(corpora, trained, made_up, monkeypatch):
    """One of each kind of thing that a command reads."""
    shutil.copytree(trained / "model", "model")
    shutil.copytree(trained, "finished")
    for name in ("wordnet", "semcor"):
        shutil.copytree(made_up / name, f"data/{name}")
    monkeypatch.setenv("WICEXP_DATA", str(Path("data").resolve()))
    for name in ("dev.data.txt", "dev.gold.txt"):
        shutil.copyfile(SAMPLE_PAIRS / name, name)
    write("lines.txt", uses(3))
    write("words.csv", [WORD])
    write("vectors.txt", ["2 2", f"{WORD} 1 0", "river 0 1"])
    write("theirs.html", ["id,score", *(f"{number},true" for number in range(1, 61))])
    write("elsewhere/linked.csv", ["text", *uses(4)])
    Path("old/link.csv").symlink_to("../elsewhere/linked.csv")


def spelled(path, spelling):
    """The same place under another name."""
    if spelling == "through a link":
        Path("here").unlink(missing_ok=True)
        Path("here").symlink_to(".")
        return f"here/{path}"
    return {"plain": path, "absolute": str(Path(path).absolute()), "with dots": f"./other/../{path}"}[spelling]


@pytest.mark.slow
@pytest.mark.parametrize(("command", "targets"), AIMED, ids=[command.split()[0] for command, _ in AIMED])
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data(), spelling=st.sampled_from(["plain", "absolute", "with dots", "through a link"]))
def test_an_output_that_is_aimed_at_an_input_is_refused_and_changes_nothing(inputs, command, targets, data, spelling):
    output = spelled(data.draw(st.sampled_from(targets)), spelling)
    before = snapshot(".")
    cause = refusal(*command.format(output).split())
    assert any(
        words in cause
        for words in ("an input", "same name", "among the files", "other files", "the model in", "already holds")
    )
    assert snapshot(".") == before


def test_the_files_beside_elmos_weights_and_a_python_encoders_source_are_inputs(my_module):
    my_module("from support.made_up import Oracle as Base\nclass Mine(Base): pass")
    write("lines.txt", uses(0))
    for name in ("lm_weights.hdf5", "lm_options.json"):
        Path(name).write_text("precious")
        assert "is an input" in refusal("embed", "lm_weights.hdf5", "lines.txt", "-o", name)
    assert "is an input" in refusal("embed", "py:mine.Mine", "lines.txt", "-o", "mine.py")


def test_change_replaces_only_its_own_result_for_the_same_corpora(corpora):
    for _ in range(2):
        assert "change/change.html" in succeed(*CHANGE).out
    first = snapshot("change")
    assert "change-2/change.html" in succeed("change", ORACLE, "old.csv", "other.csv", "--words", WORD).out
    assert "Give another -o" in refusal("change", ORACLE, "old.csv", "other.csv", "--words", WORD, "-o", "change")
    assert snapshot("change") == first
    with Path("change/change.csv").open("a") as file:
        file.write("my own note\n")
    assert "change-3/change.html" in succeed(*CHANGE).out
    assert "my own note" in Path("change/change.csv").read_text()


def test_the_table_beside_a_named_page_never_replaces_a_file_of_the_users(corpora):
    Path("notes.csv").write_text("mine")
    assert "notes.csv" in refusal(*CHANGE, "-o", "notes.html")
    assert Path("notes.csv").read_text() == "mine"


def test_senses_takes_a_free_name_beside_a_plot_that_is_not_its_own(corpora):
    Path(f"senses-{WORD}.png").write_text("mine")
    for _ in range(2):
        assert f"senses-{WORD}-2.png" in succeed("senses", ORACLE, WORD, "old").out
    assert f"senses-{WORD}-3.png" in succeed("senses", ORACLE, WORD, "new").out
    assert Path(f"senses-{WORD}.png").read_text() == "mine"


def test_related_files_are_replaced_together_and_the_ranking_is_printed_anyway(corpora, monkeypatch):
    succeed(*CHANGE, "-o", "out")
    before = snapshot("out")
    synced = []

    def fail_on_the_second_file(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(drafts.os, "fsync", fail_on_the_second_file)
    result = run(*CHANGE, "absent", "-o", "out")
    assert result.code == 1
    assert "No space" in result.err
    assert "corrected p" in result.out
    assert snapshot("out") == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_an_output_that_cannot_be_written_is_one_message(trained, redirection):
    command = [sys.executable, "-m", "wicexp", "score", trained, INPUTS / "pairs/clean.csv"]
    assert "cannot be written" in spawn(["sh", "-c", f'"$@" {redirection}', "sh", *command], code=1).err
