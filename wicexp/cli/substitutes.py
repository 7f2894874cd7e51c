"""`wicexp substitutes`: the words that the model expects in a word's place."""

from wicexp.cli.arguments import count, model_parser, opened_model, span
from wicexp.report.table import align_columns, one_line


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    parser = model_parser("substitutes", "List the words that the model expects in the target word's place.")
    parser.add_argument("sentence")
    parser.add_argument("--word", help="the target word, in any of its forms")
    parser.add_argument(
        "--span", type=span, metavar="START:END", help="the target's character offsets, instead of --word"
    )
    parser.add_argument("-n", "--count", type=count, default=10, help="how many words to list (default: 10)")
    options = parser.parse_intermixed_args(arguments)
    model = opened_model(options)
    substitutes = model.substitutes(options.sentence, word=options.word, span=options.span, count=options.count)
    rows = [[one_line(word), f"{probability:.4f}"] for word, probability in substitutes]
    print(align_columns([["word", "probability"], *rows]))
