"""`wicexp substitutes`: the words that the model expects in a word's place."""

from wicexp.cli.arguments import count, model_parser, opened_model, span
from wicexp.report.table import aligned, one_line


def main(arguments: list[str]) -> None:
    parser = model_parser("substitutes", "List the words that the model expects in the focus position.")
    parser.add_argument("sentence")
    parser.add_argument("--word", help="the focus word, in any of its forms")
    parser.add_argument("--span", type=span, metavar="START:END", help="or its characters")
    parser.add_argument("-n", "--count", type=count, default=10, help="how many (default: 10)")
    options = parser.parse_intermixed_args(arguments)
    words = opened_model(options).substitutes(options.sentence, options.word, options.span, options.count)
    print(aligned([["word", "probability"], *([one_line(word), f"{chance:.4f}"] for word, chance in words)]))
