"""What `--help` shows for the commands that take Hydra's settings: train, evaluate, sweep and prepare."""

import argparse
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wicexp.config import compose

_MAX_COLUMNS = 100
_SYNTAX = """\
Give settings as key=value, and quote a list for the shell: 'task=[wic,usim]'.

options:
  --cfg job         print every setting, with the other arguments applied, and stop
  -m                run each combination of key=a,b,... as a job of its own
  --config-dir DIR  add your own YAML files and Python modules

docs/reference.md explains every setting."""

_RUN_SETTINGS = {
    "run_dir": "the run folder; by default a new one in runs/. Repeat it to resume",
    "data_dir": "data that you already have (or WICEXP_DATA)",
}
_SCORING_SETTINGS = {
    "state": "the encoder state to score, such as hidden or layer2; by default all",
    "similarity": "cosine, dot, weighted, best or saved; by default the first three",
    "task.path": "the file or folder of task=pairs, graded, imdb or lm",
    "task.test": "false leaves the test split unscored, for tuning",
}
_CORPUS_SETTINGS = {
    "data.path": "your corpus: a file, a folder or a glob",
    "data.max_vocab": "the largest vocabulary; rarer words become <UNK>",
}


@dataclass(frozen=True)
class JobHelp:
    """The help of one command."""

    description: str
    examples: Sequence[str]
    """The arguments of each example, as a shell takes them."""
    groups: Sequence[str]
    """The config groups whose options are listed."""
    settings: Mapping[str, str]
    """The main settings, each with its meaning."""


JOB_HELP = {
    "train": JobHelp(
        description="Train a model on a corpus, score it on the tasks, and save it in a run folder.",
        examples=[
            "data=sample task=sample_pairs trainer.max_steps=100",
            "data=text data.path=corpus/ run_dir=runs/mine",
            "experiment=finetune_wic model_dir=runs/mine/model",
            "-m data=sample seed=0,1 run_dir=runs/seeds",
        ],
        groups=["model", "data", "task", "optimizer", "callbacks", "logger", "experiment", "cluster"],
        settings={
            **_RUN_SETTINGS,
            "seed": "seeds the initial weights, the order of the examples and the dropout",
            "model_dir": "a trained model to start from",
            **_CORPUS_SETTINGS,
            "data.batch_size": "examples for each device",
            "optimizer.lr": "the peak learning rate",
            "trainer.max_steps": "ends the run, as do max_epochs, max_tokens and max_time (DD:HH:MM:SS)",
            "trainer.devices": "the number of GPUs or, without a GPU, of CPU processes",
            **_SCORING_SETTINGS,
        },
    ),
    "evaluate": JobHelp(
        description="Score a model on one task or several. The model's own folder is never changed.",
        examples=[
            "task=wic",
            "model_dir=runs/mine/model 'task=[wic,usim]' similarity=cosine",
            "model_dir=runs/mine/model task=pairs task.path=pairs.csv",
            "-m model_dir=runs/mine/model state=hidden,predictor run_dir=runs/states",
        ],
        groups=["task", "logger", "callbacks"],
        settings={
            "model_dir": "a model folder, hf:NAME, or a list of them; by default the default model",
            **_RUN_SETTINGS,
            **_SCORING_SETTINGS,
            "C": "the inverse regularisation of weighted and best: a number, a list or auto",
            "device": "auto, cpu, cuda:1 and so on",
        },
    ),
    "sweep": JobHelp(
        description=(
            "Run the whole study: every state, similarity and C, beside the baselines, with one report.\n"
            "Without model_dir it first trains the models, and takes the settings of wicexp train."
        ),
        examples=[
            "model_dir=runs/mine/model",
            "'model_dir=[runs/mine/model,runs/other/model]' 'task=[wic,usim]'",
            "data=text data.path=corpus/ 'seeds=[0,1,2]' run_dir=runs/study",
        ],
        groups=["model", "data", "task", "optimizer", "callbacks", "logger", "experiment"],
        settings={
            "model_dir": "a model folder, hf:NAME, or a list of them",
            "seeds": "without model_dir, a model is trained for each of these seeds",
            **_RUN_SETTINGS,
            **_SCORING_SETTINGS,
            "C": "the grid of the inverse regularisation of weighted and best",
        },
    ),
    "prepare": JobHelp(
        description=(
            "Turn a corpus into the shards that wicexp train would make with the same arguments.\n"
            "Training also makes missing shards. Use prepare to make them in advance, or on another machine."
        ),
        examples=["data=sample", "data=text data.path=corpus/ data.max_vocab=50000"],
        groups=["data", "model", "experiment"],
        settings={
            **_CORPUS_SETTINGS,
            "data.min_count": "words that occur less often become <UNK>",
            "data.workers": "the number of processes; by default one for each core",
            "data_dir": _RUN_SETTINGS["data_dir"],
            "cache_dir": "where the shards are kept (or WICEXP_CACHE)",
        },
    ),
}


def asks_for_help(arguments: Sequence[str]) -> bool:
    """Say whether a command's arguments include --help or -h."""
    return "--help" in arguments or "-h" in arguments


def help_text(command: str, arguments: Sequence[str]) -> str:
    """Return a command's help. The groups include the user's own files, if the arguments have a --config-dir."""
    job_help = JOB_HELP[command]
    loader = compose.new_loader(_config_dirs(arguments))
    key_width = max(map(len, job_help.settings))

    examples = [f"  wicexp {command} {example}" for example in job_help.examples]
    # As in Hydra's own help, each group stays on one line, so that grep finds all its values.
    groups = [f"  {group}: {', '.join(loader.get_group_options(group))}" for group in job_help.groups]
    settings = [_entry(f"{key:{key_width}}  ", meaning) for key, meaning in job_help.settings.items()]
    paragraphs = [
        f"usage: wicexp {command} [-m] [--config-dir DIR] [key=value ...]",
        job_help.description,
        "\n".join(["examples:", *examples]),
        "\n".join(["groups, to choose from with GROUP=NAME:", *groups]),
        "\n".join(["main settings:", *settings]),
        _SYNTAX,
    ]
    return "\n\n".join(paragraphs)


def _entry(label: str, text: str) -> str:
    """Return an indented entry of a list. Long text wraps, and continues below its first word."""
    indented_label = f"  {label}"
    return textwrap.fill(text, _MAX_COLUMNS, initial_indent=indented_label, subsequent_indent=" " * len(indented_label))


def _config_dirs(arguments: Sequence[str]) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", nargs="?")
    options, _ = parser.parse_known_args(arguments)
    return [options.config_dir] if options.config_dir else []
