"""The `wicexp` command."""

import argparse
import importlib
import sys
from importlib import metadata

from wicexp.commands.console import console

_COMMANDS = {
    "train": "train a language model, then score it on WiC",
    "evaluate": "score a saved model",
    "sweep": "the whole study: every state, similarity and C, beside the controls",
    "report": "compare finished runs, and write a page about them",
    "dashboard": "build the ablation workspace in W&B",
    "prepare": "turn a corpus into shards; train does this itself when needed",
    "bench": "measure speed on this machine",
}


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser("wicexp", description="Experiments on word meaning in context.")
    parser.add_argument("--version", action="version", version=_version())
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in _COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    with console():
        importlib.import_module(f"wicexp.commands.{command}").main(arguments[1:])


def _version() -> str:
    try:
        return f"wicexp {metadata.version('wicexp')}"
    except metadata.PackageNotFoundError:
        return "wicexp, not installed"
