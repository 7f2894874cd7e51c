"""The command that a run folder records."""

import os
import subprocess
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from support.running import EXAMPLES, QUIET, results, succeed

import wicexp
from wicexp.runs.command_line import equivalent_command, record_command, typed_command

CHEAP = ["task=sample_pairs", "state=hidden", "similarity=cosine", *QUIET]


def in_shell(script, **variables):
    """Run a script in which `wicexp` only prints its arguments."""
    stand_in = """wicexp() { printf '%s\\0' "$@"; }\n"""
    return subprocess.run(["sh", "-c", stand_in + script], env=os.environ | variables, capture_output=True)


def arguments_in(script, **variables):
    """The arguments that a shell gives to wicexp, for each command in a script."""
    process = in_shell(script, **variables)
    assert process.returncode == 0, process.stderr
    return [os.fsdecode(argument) for argument in process.stdout.split(b"\0")[:-1]]


@pytest.mark.parametrize(
    "argument",
    [
        "task=[wic,usim]",
        "data.path='Bücher (alt)'",
        "a=$(touch made); `touch made`",
        "a=two\nlines",
        "a=*",
        "a=\udcfc'",
    ],
    ids=ascii,
)
def test_a_shell_gets_the_typed_arguments_back(argument):
    record_command(Path(), typed_command("train", ["--config-dir", "my idea", argument]))
    assert arguments_in(Path("command.sh").read_text()) == ["train", "--config-dir", "my idea", argument]
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("argument", "variable"),
    [
        ("+logger.api_key=hunter2", "VALUE_OF_LOGGER_API_KEY"),
        ("model.hf_token=hunter2", "VALUE_OF_MODEL_HF_TOKEN"),
        ("task.url=https://me:hunter2@example.org/wic.zip", "VALUE_OF_TASK_URL"),
        ("task.url='https://example.org/wic.zip?signature=hunter2'", "VALUE_OF_TASK_URL"),
        ("+logger={project: a, password: hunter2}", "VALUE_OF_LOGGER"),
    ],
)
def test_a_secret_is_left_to_a_shell_variable(argument, variable):
    command = typed_command("train", [argument])
    key = argument.partition("=")[0]
    assert "hunter2" not in command
    assert arguments_in(command, **{variable: "a b"}) == ["train", f"{key}=a b"]
    assert in_shell(command).returncode != 0


def test_settings_that_only_sound_like_secrets_are_recorded():
    arguments = [
        "trainer.max_tokens=5",
        "data.valid_tokens=9",
        "task.url=https://example.org/wic.zip",
        "run_dir=secret",
    ]
    assert arguments_in(typed_command("train", arguments)) == ["train", *arguments]


@pytest.mark.parametrize(
    "value", ["a run, (ü)", 'it\'s "so"\\', "007", "null", "1e3", ".5", 0.5, 3, None, True, ["a b", 2]]
)
def test_hydra_reads_a_keyword_back_as_it_was(value):
    _, override = arguments_in(equivalent_command("train", [], {"key": value}))
    assert OverridesParser.create().parse_override(override).value() == value


def test_a_python_object_is_left_to_a_shell_variable_that_names_its_class():
    class Neighbours(wicexp.Encoder):
        pass

    command = equivalent_command("evaluate", [], {"model_dir": Neighbours(), "trainer": {"devices": 1}, "logger": None})
    assert b"Neighbours" in in_shell(command).stderr
    expected = ["evaluate", "model_dir=py:mine.Neighbours", "trainer.devices=1", "logger=none"]
    assert arguments_in(command, VALUE_OF_MODEL_DIR="py:mine.Neighbours") == expected


def test_the_command_of_a_python_job_repeats_that_job(trained, my_module):
    run_dir = Path("a run, ${x}")
    settings = {"state": "hidden", "similarity": ["cosine", "dot"], "logger": None, "report": False}
    wicexp.evaluate(
        trained, "ratings", run_dir=run_dir, config_dir=[EXAMPLES / "gru", EXAMPLES / "ratings"], **settings
    )
    arguments = arguments_in((run_dir / "command.sh").read_text())
    assert "already finished" in succeed(*arguments).out


def test_a_resumed_run_keeps_each_command(tiny):
    first = ["train", *tiny, "run_dir=run", "trainer.max_steps=1"]
    second = [*first[:-1], "trainer.max_steps=2"]
    for arguments in (first, second, second):  # The last finds the run finished.
        succeed(*arguments)
    assert arguments_in(Path("run/command.sh").read_text()) == first + second


def test_each_job_of_a_grid_has_the_whole_command(trained):
    arguments = ["evaluate", "-m", f"model_dir={trained}", *CHEAP, "seed=0,1", "run_dir=grid"]
    succeed(*arguments)
    assert arguments_in(Path("grid/1/command.sh").read_text()) == arguments


def test_a_users_own_file_of_that_name_stays_as_it_is(trained):
    Path("run").mkdir()
    Path("run/command.sh").write_text("precious")
    assert "not recorded" in succeed("evaluate", f"model_dir={trained}", *CHEAP, "run_dir=run").err
    assert Path("run/command.sh").read_text() == "precious"
    assert results("run")


def test_the_folder_of_a_list_of_models_has_the_command_too(trained):
    arguments = ["evaluate", f"model_dir=[{trained}]", *CHEAP, "run_dir=all"]
    succeed(*arguments)
    assert arguments_in(Path("all/command.sh").read_text()) == arguments


def test_a_list_of_models_leaves_a_users_own_config_as_it_is(trained):
    Path("all").mkdir()
    Path("all/config.yaml").write_text("precious: true")
    succeed("evaluate", f"model_dir=[{trained}]", *CHEAP, "run_dir=all")
    assert Path("all/config.yaml").read_text() == "precious: true"


def test_a_command_that_is_started_several_times_in_a_row_is_recorded_once():
    for seed in (0, 0, 0, 1, 0):
        record_command(Path(), typed_command("train", [f"seed={seed}"]))
    assert arguments_in(Path("command.sh").read_text()) == ["train", "seed=0", "train", "seed=1", "train", "seed=0"]
