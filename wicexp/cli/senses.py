"""`wicexp senses`: cluster a word's uses in a corpus."""

import argparse
import glob
import logging
import os
import re
from pathlib import Path

import numpy as np

from wicexp.analysis.induction import Clustering
from wicexp.api.model import likeliest_words
from wicexp.cli.arguments import MODEL_HELP, count, is_model, model_files, model_parser, opened_model
from wicexp.cli.writing import check_csv_name, csv_bytes, write_outputs
from wicexp.data.corpus.occurrences import Occurrence
from wicexp.data.paths import user_path
from wicexp.errors import WicexpError
from wicexp.io.outputs import check_outputs, may_replace, numbered_names, stamp_for
from wicexp.io.terminal import escape_control_characters
from wicexp.models.encoder import Encoder
from wicexp.models.language_check import READY_MULTILINGUAL
from wicexp.models.protocols import SupportsSubstitutes
from wicexp.report.table import one_line
from wicexp.similarity.clustering import MOST_CLUSTERS

log = logging.getLogger(__name__)

_USES_FOR_SUBSTITUTES = 20
_SUBSTITUTES_SHOWN = 5
_SHOWN_EACH_SIDE = 70
_POSITIONALS_HELP = (
    f"MODEL is {MODEL_HELP}. "
    "A CORPUS is a file, a folder or a glob in any corpus format, such as a table with a column text"
)


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if len(options.positionals) < 2:
        parser.error("give a word and a corpus")
    if options.clusters == 1:
        parser.error("-k needs 2 or more")
    if options.output and options.output.suffix.lower() not in (".png", ".pdf", ".svg"):
        parser.error("the plot's name must end in .png, .pdf or .svg. For a table, give --csv")
    if not options.model and _begins_with_a_model(options.positionals):
        options.model = options.positionals.pop(0)
    word, *corpora = options.positionals

    inputs = [*map(user_path, corpora), *model_files(options)]
    stamp = stamp_for(word, *sorted(map(os.path.realpath, inputs)))
    plot = options.output or _default_plot(word, stamp)
    check_csv_name(options.csv)
    check_outputs([plot, options.csv], inputs=inputs)

    model = opened_model(options).for_corpora(corpora)
    clustering = model.senses(
        word, corpora, clusters=options.clusters, uses=options.uses, state=options.state, seed=options.seed
    )
    names = _cluster_names(model.encoder, clustering)
    image_format = plot.suffix.lower().removeprefix(".")
    contents = {plot: _plot(word, clustering, names, image_format, stamp)}
    if options.csv:
        contents[options.csv] = csv_bytes(clustering.rows())
    try:
        write_outputs(contents)
    finally:  # A full disk must not cost the clusters, nor a closed pipe the files.
        _show(clustering, names, options.examples)
    print(escape_control_characters(f"\nThe plot is {plot}"))


def _parser() -> argparse.ArgumentParser:
    parser = model_parser("senses", "Cluster a word's uses, and show typical sentences of each.", takes_model=False)
    parser.usage = "%(prog)s [MODEL] WORD CORPUS [CORPUS ...] [options]"
    parser.add_argument("positionals", nargs="+", metavar="[MODEL] WORD CORPUS", help=_POSITIONALS_HELP)
    parser.add_argument("--model", metavar="MODEL", help="the same as MODEL. The first argument is then the word")
    parser.add_argument(
        "-k",
        "--clusters",
        type=count,
        help=f"the number of clusters (default: the best silhouette, from 2 to {MOST_CLUSTERS})",
    )
    parser.add_argument("--uses", type=count, default=1000, help="how many uses to sample (default: 1000)")
    parser.add_argument("--examples", type=count, default=4, help="sentences for each cluster (default: 4)")
    parser.add_argument("--state", help="the encoder state to use (default: the state of the model's similarity)")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the sample (default: 0)")
    parser.add_argument("-o", "--output", type=Path, metavar="PLOT", help="PNG, PDF or SVG (default: senses-WORD.png)")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write every sampled use with its cluster")
    return parser


def _begins_with_a_model(positionals: list[str]) -> bool:
    """Tell MODEL WORD CORPUS from WORD CORPUS CORPUS, and refuse where both fit or neither does."""
    if len(positionals) < 3:
        return False
    first, second = positionals[:2]
    if first in ("ready", READY_MULTILINGUAL) or re.search(r"[/:]", first):
        return True
    second_is_corpus = user_path(second).exists() or bool(glob.glob(str(user_path(second)), recursive=True))  # noqa: PTH207
    if not is_model(first) and not second_is_corpus:
        raise WicexpError(
            f"{first} is no model, and there is no corpus {second}. "
            "Give WORD CORPUS [CORPUS ...], perhaps with a MODEL before them."
        )
    if is_model(first) and second_is_corpus and not Path(first).suffix:
        raise WicexpError(
            f"{first} could be the model or the word, since {second} is a file or a folder too. "
            f"Name the model with --model {first}, or with --model ready for the default one."
        )
    return is_model(first)


def _default_plot(word: str, stamp: str) -> Path:
    """Return senses-WORD.png or, where that is not wicexp's plot of the same corpora and model, the next free name."""
    safe_word = re.sub(r"[^\w-]", "_", word)[:50]
    return next(path for path in numbered_names(Path(f"senses-{safe_word}.png")) if may_replace(path, stamp))


def _plot(word: str, clustering: Clustering, names: list[str], image_format: str, stamp: str) -> bytes:
    from wicexp.io import plotting
    from wicexp.report import plots

    with plotting.style():
        return plotting.render(plots.clusters(word, clustering.points, names), image_format, stamp)


def _cluster_names(encoder: Encoder, clustering: Clustering) -> list[str]:
    """Name each cluster by its number, its share and, for a language model, the words that it expects there."""
    size = sum(map(len, clustering.clusters))
    names = []
    for number, cluster in enumerate(clustering.clusters, 1):
        name = f"{number}. {len(cluster) / size:.0%}"
        expected = _likeliest_substitutes(encoder, cluster)
        names.append(f"{name}: {expected}" if expected else name)
    return names


def _show(clustering: Clustering, names: list[str], examples: int) -> None:
    clusters = clustering.clusters
    if len(clusters) == 1:
        log.warning(
            "The model sees too little difference between these uses to divide them. Can it read this language?"
        )
    sampled = f"{sum(map(len, clusters)):,} of {clustering.total:,} uses"
    print(f"{sampled}, in {len(clusters)} clusters (silhouette {clustering.silhouette:.2f})")
    shares_by_corpus = {corpus: clustering.shares(corpus) for corpus in clustering.corpora}
    for index, (name, cluster) in enumerate(zip(names, clusters, strict=True)):
        print(f"\n{one_line(name)}")
        if len(shares_by_corpus) > 1:
            listed = ", ".join(f"{shares[index]:.0%} of {corpus}" for corpus, shares in shares_by_corpus.items())
            print("   " + one_line(listed))
        for use in cluster[:examples]:
            before, target, after = use.shortened(_SHOWN_EACH_SIDE)
            print("   " + one_line(f"{before}[{target}]{after}"))


def _likeliest_substitutes(encoder: Encoder, cluster: list[Occurrence]) -> str:
    """List what the model would put in the word's place in the cluster's most typical uses, if it can predict words."""
    if not isinstance(encoder, SupportsSubstitutes):
        return ""
    try:
        predictions = [encoder.substitutes(occurrence.use) for occurrence in cluster[:_USES_FOR_SUBSTITUTES]]
    except WicexpError:  # A transformer without a language-model head refuses only when it is asked.
        return ""
    vocabulary, _ = predictions[0]
    mean_probabilities = np.mean([probabilities for _, probabilities in predictions], axis=0)
    return ", ".join(word for word, _ in likeliest_words(vocabulary, mean_probabilities, _SUBSTITUTES_SHOWN))
