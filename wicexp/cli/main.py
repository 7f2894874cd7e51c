"""The `wicexp` command."""

import argparse
import importlib
import sys

from wicexp.cli.console import console

COMMANDS = {
    "compare": "say whether a word means the same in two sentences",
    "score": "compare the two sentences of each pair in a file",
    "embed": "write the word vectors of sentences",
    "substitutes": "list the words that a model expects in a word's place",
    "disambiguate": "give a word's WordNet senses, or tag a file with them",
    "senses": "find the senses that a word has in a corpus",
    "change": "rank words by how far their use differs between periods or corpora",
    "search": "find the uses in a corpus that mean what a word means in an example",
    "classify": "apply a model's text classifier",
    "push": "upload a model to the Hugging Face Hub",
    "train": "train a model, then score it",
    "evaluate": "score a model on one task or several",
    "sweep": "the whole study: every state, similarity and C, beside the baselines",
    "report": "compare finished runs, and write a page about them",
    "dashboard": "build the ablation workspace in W&B",
    "prepare": "turn a corpus into shards; train also does this when needed",
    "bench": "measure speed on this machine",
}


def main(arguments: list[str] | None = None) -> None:
    """Run the command that the first argument names. Only that command's module is imported, for a quick start."""
    if arguments is None:
        arguments = sys.argv[1:]
    parser = argparse.ArgumentParser(
        "wicexp",
        description="Experiments on word meaning in context.",
        epilog="wicexp COMMAND --help says more about each.",
    )
    version = _version() if "--version" in arguments else ""  # The lookup is slow.
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)

    # Parse only the command's name. The command's module parses the other arguments.
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    module_name = "bench.command" if command == "bench" else command
    with console():
        module = importlib.import_module(f"wicexp.cli.{module_name}")
        module.main(arguments[1:])


def _version() -> str:
    from importlib import metadata

    try:
        return f"wicexp {metadata.version('wicexp')}"
    except metadata.PackageNotFoundError:
        return "wicexp, not installed"
