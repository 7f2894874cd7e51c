"""`wicexp senses`: cluster a word's uses in a corpus."""

import glob
import logging
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from wicexp import senses
from wicexp.api import likeliest
from wicexp.commands.arguments import MODEL_HELP, check_files, count, model_parser, opened_model, write_csv
from wicexp.corpus.sources import source_at
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_file
from wicexp.report.table import one_line

log = logging.getLogger(__name__)

_USES_FOR_SUBSTITUTES = 20
_SHOWN_EACH_SIDE = 70
_GIVEN = (
    f"MODEL is {MODEL_HELP} (default: the newest in runs/, or else the ready-made one). "
    "A CORPUS is a file, a folder or a glob in any corpus format, such as a table with a column text"
)


def main(arguments: list[str]) -> None:
    parser = model_parser("senses", "Cluster a word's uses, and show typical sentences of each.", takes_model=False)
    parser.usage = "%(prog)s [MODEL] WORD CORPUS [CORPUS ...] [options]"
    parser.add_argument("given", nargs="+", metavar="[MODEL] WORD CORPUS", help=_GIVEN)
    parser.add_argument("--model", metavar="MODEL", help="the same as MODEL")
    parser.add_argument("-k", "--clusters", type=count, help=f"default: the clearest of 2 to {senses.MOST_CLUSTERS}")
    parser.add_argument("--uses", type=count, default=1000, help="how many to sample (default: 1000)")
    parser.add_argument("--examples", type=count, default=4, help="sentences for each cluster (default: 4)")
    parser.add_argument("--state", help="default: that of the model's similarity")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, metavar="PLOT", help="PNG, PDF or SVG (default: senses-WORD.png)")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write every sampled use with its cluster")
    options = parser.parse_intermixed_args(arguments)
    given = options.given
    # Where the second argument names files, it is a corpus, unless the first is plainly a model.
    has_model = len(given) > 2 and (not glob.glob(given[1]) or re.search("[/:]", given[0]) or glob.glob(given[0]))  # noqa: PTH207
    word, *corpora = given[1:] if has_model else given
    plot = options.output or Path("senses-" + re.sub(r"[^\w-]", "_", word)[:50] + ".png")
    if not corpora:
        parser.error("give a word and a corpus")
    if options.clusters == 1:
        parser.error("-k needs 2 or more")
    if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        parser.error("the plot's name must end in .png, .pdf or .svg. For a table, give --csv")
    for corpus in corpora:
        for file in source_at("text", corpus).files if options.csv else ():
            check_files(file, options.csv)
    options.model = options.model or (given[0] if has_model else _newest_model())
    model = opened_model(options)
    found = model.senses(word, corpora, options.clusters, options.uses, options.state, options.seed)
    names = _show(model.encoder, found, options.examples)
    if options.csv:
        rows = found.rows()
        write_csv(options.csv, list(rows[0]), [list(row.values()) for row in rows])

    from wicexp import plotting
    from wicexp.report import plots

    with plotting.style(), atomic_file(plot) as image:
        image.write(plotting.render(plots.clusters(word, found.points, names), plot.suffix.lower()[1:]))
    print(f"\nThe plot is {plot}")


def _show(encoder: Encoder, found: senses.Clustering, examples: int) -> list[str]:
    """Print the clusters, and give their names."""
    size, names = sum(map(len, found.clusters)), []
    if len(found.clusters) == 1:
        log.warning(
            "The model sees too little difference between these uses to divide them. Can it read this language?"
        )
    print(f"{size:,} of {found.total:,} uses, in {len(found.clusters)} clusters (silhouette {found.silhouette:.2f})")
    shares = {corpus: found.shares(corpus) for corpus in found.corpora if len(found.corpora) > 1}
    for at, cluster in enumerate(found.clusters):
        names.append(": ".join(filter(None, [f"{at + 1}. {len(cluster) / size:.0%}", _expected(encoder, cluster)])))
        lines = [", ".join(f"{share[at]:.0%} of {corpus}" for corpus, share in shares.items())] if shares else []
        lines += ["{}[{}]{}".format(*use.shortened(_SHOWN_EACH_SIDE)) for use in cluster[:examples]]
        print(f"\n{one_line(names[-1])}", *(f"   {one_line(line)}" for line in lines), sep="\n")
    return names


def _newest_model() -> Path | None:
    found = max(Path("runs").glob("*/model/config.json"), key=lambda path: path.stat().st_mtime, default=None)
    if found:
        log.info(f"Using {found.parent}, the newest model in runs/. For the ready-made one, give --model ready.")
    return found and found.parent


def _expected(encoder: Encoder, cluster: list[senses.Occurrence]) -> str:
    """What the model would put in the word's place, if it is a language model."""
    with suppress(WicexpError):
        answers = [encoder.substitutes(occurrence.use) for occurrence in cluster[:_USES_FOR_SUBSTITUTES]]
        probabilities = np.mean([answer for _, answer in answers], 0)
        return ", ".join(word for word, _ in likeliest(answers[0][0], probabilities, 5))
    return ""
