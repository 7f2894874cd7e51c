"""`wicexp classify`: apply a model's text classifier."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from wicexp.api import Model
from wicexp.commands.arguments import check_files, input_file, model_parser, opened_model, write_csv
from wicexp.errors import WicexpError
from wicexp.tasks.texts.reviews import TABLE_SUFFIXES, read_texts

_TEXTS_AT_ONCE = 500


def main(arguments: list[str]) -> None:
    parser = model_parser("classify", "Write id,label,probability for each text, with the classifier from task=imdb.")
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="the texts themselves, or one file")
    parser.add_argument("--file", type=input_file, help="a table with a column text, a text file with one a line, or -")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: stdout")
    options = parser.parse_intermixed_args(arguments)
    if bool(options.texts) == bool(options.file):
        parser.error("give either some texts or a file")
    path = options.file or _named_file(options.texts)
    if path:
        check_files(path, options.output)
    texts = read_texts(path) if path else ((str(number), text) for number, text in enumerate(options.texts, 1))
    write_csv(options.output, ["id", "label", "probability"], _answers(opened_model(options), texts))


def _named_file(texts: list[str]) -> Path | None:
    """A mistyped file's name must not be classified as if it were the text."""
    try:
        path = input_file(texts[0])
        is_named = bool({".txt", *TABLE_SUFFIXES} & set(map(str.lower, path.suffixes))) and " " not in texts[0]
        is_file = texts[0] == "-" or path.is_file() or is_named
    except (OSError, RuntimeError):
        return None
    if is_file and len(texts) > 1:
        raise WicexpError("Give one file at a time.")
    return path if is_file else None


def _answers(model: Model, texts: Iterator[tuple[str, str]]) -> Iterator[list[str]]:
    while some := list(islice(texts, _TEXTS_AT_ONCE)):
        for (row_id, _), (label, probability) in zip(some, model.classify([text for _, text in some]), strict=True):
            yield [row_id, label, f"{probability:.4f}"]
