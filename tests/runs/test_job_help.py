"""What --help shows for the commands that take Hydra's settings."""

import shlex
from pathlib import Path

import pytest
from support.running import EXAMPLES, succeed

from wicexp.cli.job_help import JOB_HELP
from wicexp.config.build import known_keys
from wicexp.config.job import compose_job
from wicexp.config.schema import EvaluateConfig, SweepConfig, TrainConfig

SCHEMAS = {"train": TrainConfig, "evaluate": EvaluateConfig, "sweep": SweepConfig, "prepare": TrainConfig}


@pytest.mark.parametrize("command", SCHEMAS)
def test_help_fits_a_screen_or_two_and_points_to_the_rest(command):
    text = succeed(command, "--help").out
    assert len(text.splitlines()) <= 50
    assert f"wicexp {command} {JOB_HELP[command].examples[0]}" in text
    assert "--cfg job" in text
    assert not Path("runs").exists()


def test_help_lists_the_choices_in_a_config_dir():
    assert "ratings" not in succeed("evaluate", "-h").out
    assert "ratings" in succeed("evaluate", "--config-dir", EXAMPLES / "ratings", "-h").out


@pytest.mark.parametrize("command", SCHEMAS)
def test_the_settings_in_the_help_exist(command):
    assert set(JOB_HELP[command].settings) <= set(known_keys(SCHEMAS[command]))


@pytest.mark.parametrize("command", SCHEMAS)
def test_the_examples_in_the_help_are_valid_jobs(command):
    for example in JOB_HELP[command].examples:
        overrides = shlex.split(example)
        if overrides[0] == "-m":  # Take the grid's first job.
            overrides = [override.partition(",")[0] for override in overrides[1:]]
        assert isinstance(compose_job(SCHEMAS[command], overrides, {}), SCHEMAS[command])


@pytest.mark.parametrize("command", SCHEMAS)
def test_only_a_groups_values_make_a_line_wider_than_100_columns(command):
    lines = succeed(command, "--help").out.splitlines()
    group_labels = tuple(f"  {group}: " for group in JOB_HELP[command].groups)
    assert [line for line in lines if len(line) > 100 and not line.startswith(group_labels)] == []


def test_a_groups_line_has_all_its_values():
    (line,) = [line for line in succeed("train", "--help").out.splitlines() if line.startswith("  task: ")]
    assert {"am2ico", "wic", "xl_wic"} <= set(line.replace(",", "").split())
