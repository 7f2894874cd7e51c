"""`wicexp classify`: apply a model's text classifier."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from wicexp.api.model import Model
from wicexp.cli.arguments import (
    input_file,
    is_model,
    model_files,
    model_parser,
    names_a_file,
    opened_model,
    require_file,
)
from wicexp.cli.writing import check_csv_name, write_csv
from wicexp.errors import WicexpError
from wicexp.io.outputs import check_outputs
from wicexp.models.language_check import LanguageTally
from wicexp.tasks.classification.files import read_texts

_TEXTS_AT_ONCE = 500


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    purpose = "Write id,label,probability for each text, with the classifier from task=imdb."
    parser = model_parser("classify", purpose)
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="the texts themselves, or one file")
    parser.add_argument("--file", type=input_file, help="a table with a column text, a text file with one a line, or -")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the CSV file to write (default: standard output)"
    )
    options = parser.parse_intermixed_args(arguments)
    if options.model and not options.file and _is_text(options.model, is_last=not options.texts):
        options.texts = [options.model, *options.texts]
        options.model = None
    if bool(options.texts) == bool(options.file):
        parser.error("give either some texts or a file")
    path = options.file or _named_file(options.texts)
    if path:
        require_file(path)
    check_csv_name(options.output)
    check_outputs([options.output], inputs=[path, *model_files(options)])
    numbered_arguments = ((str(number), text) for number, text in enumerate(options.texts, 1))
    texts = read_texts(path) if path else numbered_arguments
    write_csv(options.output, ["id", "label", "probability"], _classified_rows(opened_model(options), texts))


def _is_text(first_argument: str, *, is_last: bool) -> bool:
    """Whether the argument in MODEL's place is a text or a file of them, so that the default model is meant."""
    if is_last and input_file(first_argument).suffix:
        return True
    return " " in first_argument and not is_model(first_argument)


def _named_file(texts: list[str]) -> Path | None:
    """Return the file that the first argument names, if any. A mistyped name must not be classified as a text."""
    if not names_a_file(texts[0]) or os.path.isdir(texts[0]):  # noqa: PTH112
        return None
    if len(texts) > 1:
        raise WicexpError("Give one file at a time.")
    return input_file(texts[0])


def _classified_rows(model: Model, texts: Iterator[tuple[str, str]]) -> Iterator[list[str]]:
    languages = LanguageTally(model.language_check, "The input")
    while batch := list(islice(texts, _TEXTS_AT_ONCE)):
        batch_texts = [text for _, text in batch]
        languages.add(batch_texts)
        answers = model.classify(batch_texts, check_language=False)
        for (row_id, _), (label, probability) in zip(batch, answers, strict=True):
            yield [row_id, label, f"{probability:.4f}"]
    languages.conclude(consequence="Their labels mean little.")
