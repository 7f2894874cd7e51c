"""Each page's commands and Python examples run in the page's order, and print what the page shows, in form."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pytest
from support.doc_pages import PAGES, code_blocks
from support.running import ROOT, TINY, results, succeed

import wicexp

NUMBER = r"-?[\d,]*\.?\d+"
RULE = r"[- ]+"
TABLE_OF_ACCURACIES = [
    "WiC: accuracy in %, with 95% intervals",
    r"# +model +state +similarity +(C +)?dev \(n=\d+\)( +test \(n=[\d,]+\))?",
    RULE,
    rf"\d+ .* {NUMBER} \[{NUMBER}, {NUMBER}\]",
    r"\* selected on dev.",
]
FORMS = {
    "compare": [r"same: (true|false)", rf"probability of the same sense: {NUMBER}"],
    "score": [r"Accuracy on the \d+ labelled pairs: .*", "id,same,probability", rf"\d+,(true|false),{NUMBER}"],
    "substitutes": [r"word +probability", RULE, rf"\w+ +{NUMBER}"],
    "disambiguate": [
        "probability  similarity  sense",
        rf"{NUMBER} +{NUMBER} +\w+\.n\.\d\d +\w+%[\d:]+ +noun",
        r" {25}\S.*",
        "line,start,end,word,lemma,part_of_speech,key,probability,definition,name,similarity",
        rf"1,\d+,\d+,\w+,\w+,\w+,\w+%[\d:]+,{NUMBER},.*,\w+\.\w\.\d\d,{NUMBER}",
    ],
    "senses": [
        r"\d+ of \d+ uses, in \d+ senses?.*",
        r"\d\. \d+% .*\(.*\)",
        r" {3}.*\[energy\].*",
        r" {6}sotu.csv, row \d+, \d{4}.*",
        r" {3}First clear use, in \d{4}:",
    ],
    "change": [
        r"word +changed +change +95% interval +controls +corrected p +turning point +uses",
        RULE,
        rf"\w+ +(yes|no) +{NUMBER} +{NUMBER} to {NUMBER} +{NUMBER} +(< )?{NUMBER} +\d{{4}} +{NUMBER}",
    ],
    "search": [
        r"The best 2 of \d+ uses, each with the probability of the same sense",
        rf"{NUMBER} .*\[summit\].*",
        r" {6}sotu.csv, row \d+, \d{4}.*",
    ],
    "evaluate": TABLE_OF_ACCURACIES,
    "train": [
        "Language model, joint objective",
        rf"  train: {NUMBER} tokens in {NUMBER} s, {NUMBER} tokens/s",
        rf"  valid: pseudo-perplexity {NUMBER} on {NUMBER} tokens",
        *TABLE_OF_ACCURACIES,
    ],
    "sweep": ["Dev accuracy over C: WiC", rf"state( +C={NUMBER})+", RULE, rf"(predictor|hidden)( +{NUMBER})+"],
    "report": [
        "Which gaps are real, on test: WiC",
        r"\d+\. .* \d+\. .* [+-]\d+\.\d +\S+ +\S+ +(A is better|B is better|within noise)",
        r".* \[[+-]\d+\.\d, [+-]\d+\.\d\]",
    ],
}
"""The forms of the lines that each command prints. A page may leave lines out, with "..." in their place."""

SET_UP_COMMANDS = ("make ", "pip install sotu", 'python -c "import sotu')
SMALL_BILM = [setting for setting in TINY if setting.startswith(("model.", "data.min_count"))]
BRIEF = ["trainer.max_steps=2", "trainer.limit_val_batches=1", "trainer.devices=1", "trainer.accelerator=cpu"]


def commands_and_outputs(language, block):
    """Return each command of a block, with the lines of output that the block shows for it."""
    if language == "sh":
        return [(line, []) for line in block.splitlines()]
    commands = []
    for line in block.splitlines():
        if line.startswith("$ "):
            commands.append((line.removeprefix("$ "), []))
        elif line.strip() not in ("", "..."):
            commands[-1][1].append(line)
    return commands


def last_job_only(arguments):
    """Reduce a multirun to its last job, since each training job would start a process."""
    return [re.sub(r"^([\w.]+=)[\w,]+,", r"\1", argument) for argument in arguments if argument != "-m"]


def brief_training(arguments):
    text = " ".join(arguments)
    if "--config-path" in text:  # The stored settings are brief already, and have no group `logger`.
        return [argument for argument in arguments if argument != "logger=none"]
    if "cluster=" in text:  # There is no cluster, so only compose the settings.
        return [*last_job_only(arguments), "--cfg", "all"]
    is_new_bilm = not re.search("model_dir|tune|distil|transformer", text)
    return [*last_job_only(arguments), *BRIEF, *(SMALL_BILM if is_new_bilm else [])]


def made_brief(command, arguments):
    """Return the arguments with the settings that make a job take a moment."""
    if command not in ("train", "evaluate", "sweep"):
        return arguments
    arguments = [*arguments, "report=false"]
    if not any(argument.startswith("logger=") for argument in arguments):
        arguments.append("logger=none")
    if "task=imdb" in arguments:
        arguments += ["task.epochs=1", "task.filters=4"]
    return brief_training(arguments) if command == "train" else arguments


def check_command(line, shown_lines):
    program, *words = shlex.split(line.replace("$PWD", str(Path.cwd())), comments=True)
    assert program == "wicexp" or (program == "python" and (ROOT / words[0]).is_file()), line
    command = words[0].removesuffix(".py")
    result = succeed(command, *made_brief(command, words[1:]))
    printed_lines = (result.out + result.err).splitlines()
    for shown in shown_lines:
        forms = [form for form in FORMS[command] if re.fullmatch(form, shown)]
        assert forms, f"The page shows a line of unknown form: {shown}"
        is_printed = any(re.fullmatch(form, printed) for form in forms for printed in printed_lines)
        assert is_printed, f"{line} prints no line like {shown!r}:\n{result.out}"


def check_readme(variables):
    prediction = variables["prediction"]
    assert prediction.same == (prediction.probability > 0.5)


def check_extending(variables):
    assert "manhattan" in Path("paper/idea/wic-accuracy.tex").read_text()
    from_commands = [record["metrics"]["test/accuracy"] for record in results("runs/idea")]
    assert [row["test/accuracy"] for row in variables["results"].rows()] == from_commands
    (run_with_own_loss,) = [path for path in Path("runs").iterdir() if (path / "model/head.safetensors").exists()]
    assert wicexp.load(run_with_own_loss).encoder.default_state == "sense"


FURTHER_CHECKS = {"README.md": check_readme, "extending.md": check_extending}
"""Checks of a page's files and Python variables, after all its examples have run."""


@pytest.mark.slow
@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize("page", [page for page in PAGES if re.search("```(sh|console|python)", PAGES[page])])
def test_the_examples_of_a_page_run(page, trained, monkeypatch):
    # Some pages build on the run that `make demo` makes.
    if "run_dir=runs/demo" not in PAGES[page]:
        shutil.copytree(trained, "runs/demo")
    train = wicexp.train
    monkeypatch.setattr(wicexp, "train", lambda *given, **named: train(*given, *BRIEF, "report=false", **named))
    monkeypatch.setattr(wicexp, "evaluate", partial(wicexp.evaluate, logger="none", report=False))
    variables = {"__name__": "__main__"}
    for language, block in code_blocks(page):
        if language == "python":
            exec(block, variables)
            if "class Neighbours" in block:
                Path("my_idea.py").write_text(block)
        elif language in ("sh", "console"):
            for line, shown_lines in commands_and_outputs(language, block):
                if not line.startswith(SET_UP_COMMANDS):
                    check_command(line, shown_lines)
    if page in FURTHER_CHECKS:
        FURTHER_CHECKS[page](variables)


def test_make_demo_runs_the_command_that_the_manual_shows():
    (demo,) = re.findall(r"python train\.py (.*)", (ROOT / "Makefile").read_text())
    assert f"$ wicexp train {demo}\n" in PAGES["training.md"]
