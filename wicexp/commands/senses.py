"""`wicexp senses`: cluster a word's uses in a corpus."""

import logging
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from wicexp import senses
from wicexp.api import likeliest, load
from wicexp.commands.arguments import MODEL_HELP, count, model_parser
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_file
from wicexp.report.table import one_line

log = logging.getLogger(__name__)

_USES_FOR_SUBSTITUTES = 20
_SHOWN_EACH_SIDE = 70


def main(arguments: list[str]) -> None:
    parser = model_parser("senses", "Cluster a word's uses, and show typical sentences of each.", takes_model=False)
    parser.add_argument("model", nargs="?", metavar="MODEL", help=f"{MODEL_HELP} (default: the newest in runs/)")
    parser.add_argument("word", metavar="WORD")
    parser.add_argument("corpus", metavar="CORPUS", help="a file, a folder or a glob, in any corpus format")
    parser.add_argument("--model", dest="named_model", metavar="MODEL", help="the same as MODEL")
    parser.add_argument("-k", "--clusters", type=count, help=f"default: the clearest of 2 to {senses.MOST_CLUSTERS}")
    parser.add_argument("--uses", type=count, default=1000, help="how many to sample (default: 1000)")
    parser.add_argument("--examples", type=count, default=4, help="sentences for each cluster (default: 4)")
    parser.add_argument("--state", help="default: that of the model's similarity")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, metavar="PLOT", help="PNG, PDF or SVG (default: senses-WORD.png)")
    options = parser.parse_intermixed_args(arguments)
    plot = options.output or Path("senses-" + re.sub(r"[^\w-]", "_", options.word)[:50] + ".png")
    if plot.suffix.lower() not in (".png", ".pdf", ".svg") or options.clusters == 1:
        parser.error(
            "-k needs 2 or more" if options.clusters == 1 else "the plot's name must end in .png, .pdf or .svg"
        )
    model, seed = load(options.named_model or options.model or _newest_model(), options.device), options.seed % 2**32
    state = options.state or (model.similarity.states[0] if model.similarity else model.encoder.states[0])
    model.encoder.width(state)
    uses, total = senses.sample_uses(options.word, options.corpus, options.uses, seed)
    if not uses:
        raise WicexpError(f"No form of {options.word!r} is in {options.corpus}.")
    found = senses.cluster(model.encoder, uses, state, options.clusters, seed)
    print(f"{len(uses):,} of {total:,} uses, in {len(found.clusters)} clusters (silhouette {found.silhouette:.2f})")
    names = []
    for number, cluster in enumerate(found.clusters, 1):
        names.append(
            ": ".join(filter(None, [f"{number}. {len(cluster) / len(uses):.0%}", _expected(model.encoder, cluster)]))
        )
        print(f"\n{one_line(names[-1])}", *(f"   {_marked(use)}" for use in cluster[: options.examples]), sep="\n")
    from wicexp import plotting
    from wicexp.report import plots

    with plotting.style(), atomic_file(plot) as file:
        file.write(plotting.render(plots.clusters(options.word, found.points, names), plot.suffix.lower()[1:]))
    print(f"\nThe plot is {plot}")


def _newest_model() -> Path:
    found = max(Path("runs").glob("*/model/config.json"), key=lambda path: path.stat().st_mtime, default=None)
    if found is None:
        raise WicexpError("There is no model in runs/. Name one: wicexp senses MODEL WORD CORPUS")
    log.info(f"Using {found.parent}, the newest model in runs/.")
    return found.parent


def _expected(encoder: Encoder, cluster: list[senses.Occurrence]) -> str:
    """What the model would put in the word's place, if it is a language model."""
    with suppress(WicexpError):
        answers = [encoder.substitutes(occurrence.use) for occurrence in cluster[:_USES_FOR_SUBSTITUTES]]
        probabilities = np.mean([answer for _, answer in answers], 0)
        return ", ".join(word for word, _ in likeliest(answers[0][0], probabilities, 5))
    return ""


def _marked(use: senses.Occurrence) -> str:
    text, (start, end) = use
    before = (
        text[:start] if start <= _SHOWN_EACH_SIDE else "... " + text[start - _SHOWN_EACH_SIDE : start].partition(" ")[2]
    )
    after = text[end:]
    after = after if len(after) <= _SHOWN_EACH_SIDE else after[:_SHOWN_EACH_SIDE].rpartition(" ")[0] + " ..."
    return one_line(f"{before}[{text[start:end]}]{after}")
