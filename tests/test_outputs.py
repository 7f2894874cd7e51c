"""No command loses a file: not an input, not a file of the user's own, and not half of a pair of outputs."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from made_up import LEMMAS, sentence, write
from support import INPUTS, ON_SAMPLE, QUIET, ended, refusal, run, snapshot, started, succeed, table, wait_for

from wicexp.errors import WicexpError
from wicexp.io import drafts
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

WORD = LEMMAS[0]
ORACLE = "py:made_up.Oracle"
CHANGE = ["change", ORACLE, "old.csv", "new.csv", "--words", WORD]
WICEXP = [sys.executable, "-m", "wicexp"]
TESTS = str(Path(__file__).parent)


def uses(seed, count=24):
    chance = random.Random(seed)
    return [sentence(WORD, number % 2, chance) for number in range(count)]


@pytest.fixture
def corpora():
    for seed, name in enumerate(("old", "new", "other")):
        write(f"{name}.csv", ["text", *uses(seed)])
        write(f"{name}/texts.txt", uses(seed))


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


def spelled(path, spelling):
    """The same place under another name."""
    if spelling == "through a link":
        Path("here").unlink(missing_ok=True)
        Path("here").symlink_to(".")
        return f"here/{path}"
    return {"plain": path, "absolute": str(Path(path).absolute()), "with dots": f"./other/../{path}"}[spelling]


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
    my_module("from made_up import Oracle as Base\nclass Mine(Base): pass")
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
    assert "change-3/change.html" in succeed(*CHANGE).out and "my own note" in Path("change/change.csv").read_text()


def test_the_table_beside_a_named_page_never_replaces_a_file_of_the_users(corpora):
    Path("notes.csv").write_text("mine")
    assert "notes.csv" in refusal(*CHANGE, "-o", "notes.html") and Path("notes.csv").read_text() == "mine"


def test_senses_takes_a_free_name_beside_a_plot_that_is_not_its_own(corpora):
    Path(f"senses-{WORD}.png").write_text("mine")
    for _ in range(2):
        assert f"senses-{WORD}-2.png" in succeed("senses", ORACLE, WORD, "old").out
    assert f"senses-{WORD}-3.png" in succeed("senses", ORACLE, WORD, "new").out
    assert Path(f"senses-{WORD}.png").read_text() == "mine"


def test_a_report_replaces_only_what_it_wrote(trained):
    shutil.copytree(trained, "copy")
    Path("report.html").write_text("mine")
    assert "did not write" in refusal("report", trained, "copy")
    for command in (["sweep", f"model_dir=[{trained},copy]"], ["evaluate", "-m", f"model_dir={trained}", "C=1,2"]):
        assert "did not write" in refusal(*command, "task=sample_pairs", "logger=none", "run_dir=.")
    assert Path("report.html").read_text() == "mine" and not Path("0").exists()
    Path("report.html").unlink()
    succeed("report", trained, "copy")
    with Path("report/models.tex").open("a") as file:
        file.write("% My caption")
    assert "models.tex has been edited" in refusal("report", trained, "copy")


def test_a_new_report_leaves_no_table_of_the_old_one_but_keeps_the_users_files(trained):
    succeed("report", trained, "-o", "page.html")
    Path("page/notes.txt").write_text("mine")
    succeed("evaluate", f"model_dir={trained}", "task=pairs", f"task.path={SAMPLE_PAIRS}", *QUIET, "run_dir=run")
    succeed("report", "run", "-o", "page.html")
    assert not list(Path("page").glob("sample_pairs*")) and Path("page/notes.txt").exists()


@pytest.mark.parametrize("name", ["plots/figure.png", "predictions-wic.json", "multirun.yaml"])
def test_a_run_does_not_move_into_a_folder_with_a_file_of_one_of_its_names(trained, name):
    write(f"mine/{name}", ["precious"])
    flags = ["-m"] if name == "multirun.yaml" else []
    assert "Give a new one" in refusal("evaluate", *flags, f"model_dir={trained}", *ON_SAMPLE, "run_dir=mine")


def test_related_files_are_replaced_together_and_the_ranking_is_printed_anyway(corpora, monkeypatch):
    succeed(*CHANGE, "-o", "out")
    before, synced = snapshot("out"), []

    def fail_on_the_second_file(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(drafts.os, "fsync", fail_on_the_second_file)
    result = run(*CHANGE, "absent", "-o", "out")
    assert result.code == 1 and "No space" in result.err and "corrected p" in result.out
    assert snapshot("out") == before


def test_a_closed_pipe_costs_no_file(corpora):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [*WICEXP, "senses", ORACLE, WORD, "old", "--examples", "60", "--csv", "uses.csv"]
    environment = os.environ | {"PYTHONPATH": TESTS, "PYTHONUNBUFFERED": "1"}
    assert subprocess.run(command, stdout=write_end, env=environment, check=False).returncode == 141
    os.close(write_end)
    assert len(table("uses.csv")) == 24 and Path(f"senses-{WORD}.png").exists()


def test_sigterm_leaves_no_draft_and_no_temporary_folder(made_up):
    Path("tmp").mkdir()
    shutil.make_archive("data/wordnet/WordNet-3.0", "gztar", made_up / "wordnet")
    Path("stalled.py").write_text(
        "import time, wicexp.lexicon.wordnet\nfrom made_up import Oracle\n"
        "wicexp.lexicon.wordnet.WordNet = lambda folder: (open('unpacked', 'w'), time.sleep(200))"
    )
    command = [*WICEXP, "disambiguate", "py:stalled.Oracle", "a boat", "-o", "tags.csv", "--data-dir", "data"]
    with started(command, PYTHONPATH=TESTS, TMPDIR=str(Path("tmp").resolve())) as process:
        wait_for(Path("unpacked").exists, process)
        assert list(Path().glob(".tags.csv.*")) and list(Path("tmp").rglob("index.sense"))
        process.send_signal(signal.SIGTERM)
        assert ended(process).code == 143
    assert not list(Path().glob("*tags.csv*")) and not list(Path("tmp").rglob("index.sense"))


def test_the_draft_of_a_killed_process_is_removed_and_that_of_a_living_one_is_not(trained):
    with subprocess.Popen(["true"]) as dead:
        pass
    for process in (dead.pid, os.getppid()):
        Path(f".out.csv.{process}.tmp").touch()
    succeed("score", trained, INPUTS / "pairs/clean.csv", "-o", "out.csv")
    assert [path.name for path in Path().glob(".out*")] == [f".out.csv.{os.getppid()}.tmp"]


def test_no_draft_stays_when_one_of_several_files_fails():
    Path("file").touch()
    with pytest.raises(WicexpError, match="Cannot write file/second"):
        drafts.write_together({Path("first"): b"1", Path("file/second"): b"2"})
    assert [path.name for path in Path().iterdir()] == ["file"]


@pytest.mark.parametrize(("has_triton", "is_frozen"), [(True, False), (False, True)])
def test_the_last_collection_is_skipped_only_without_triton_which_would_report_leaks(has_triton, is_frozen):
    program = f"""
import atexit, gc, sys
atexit.register(lambda: print(gc.get_freeze_count() > 1000))
import wicexp.commands
if {has_triton}:
    sys.modules["triton"] = sys
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == str(is_frozen)
