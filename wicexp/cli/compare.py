"""`wicexp compare`: does this word mean the same in these two sentences?"""

import json

from wicexp.cli.arguments import add_grain, model_parser, opened_model, span


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    parser = model_parser("compare", "Say whether a word means the same in two sentences.")
    parser.add_argument("sentence1")
    parser.add_argument("sentence2")
    parser.add_argument("--word", help="the target word, in any of its forms")
    for side in "12":
        parser.add_argument(
            f"--span{side}", type=span, metavar="START:END", help=f"the target's offsets in sentence{side}"
        )
    add_grain(parser)
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    options = parser.parse_intermixed_args(arguments)
    model = opened_model(options)
    verdict = model.compare(
        options.sentence1,
        options.sentence2,
        word=options.word,
        span1=options.span1,
        span2=options.span2,
        grain=options.grain,
    )
    if options.json:
        answer = verdict._asdict()
        del answer["id"]
        print(json.dumps(answer))
    elif verdict.same is None:
        print(f"score: {verdict.score:.4f}")
    else:
        print(f"same: {str(verdict.same).lower()}")
        if verdict.probability is not None:
            print(f"probability of the same sense: {verdict.probability:.4f}")
