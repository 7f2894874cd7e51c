"""`wicexp push`: upload a model to the Hugging Face Hub."""

import argparse

from wicexp.api.loading import load
from wicexp.cli.arguments import add_config_dir


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    options = _parser().parse_intermixed_args(arguments)
    from wicexp.api.sharing import require_repository_name  # This imports PyTorch, which --help should not wait for.

    repository = require_repository_name(options.name)
    model = load(options.model, config_dir=options.config_dir)
    address = model.push_to_hub(repository, private=not options.public)
    print(f"The model is at {address}, and opens as hf:{repository}")
    if not options.public:
        print("The repository is private. To publish it, change its settings there.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "wicexp push",
        description="Upload a model to the Hugging Face Hub, with a model card. Log in first: hf auth login",
    )
    parser.add_argument("model", metavar="MODEL", help="a model folder, or the run folder around it")
    parser.add_argument("name", metavar="USER/NAME", help="the repository, which is created if it is new")
    parser.add_argument("--public", action="store_true", help="let everyone see the model (default: only you)")
    add_config_dir(parser)
    return parser
