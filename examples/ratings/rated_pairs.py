"""A kind of task of your own: how alike are two uses of a word? All of it is in this folder.

wicexp evaluate --config-dir examples/ratings model_dir=MODEL task=ratings
"""

import csv
from pathlib import Path

from matplotlib.figure import Figure

import wicexp

SAMPLE = Path(__file__).with_name("sample.csv")


class RatedPairs(wicexp.Task):
    """Pairs of sentences with a rating of how alike a word's two uses are."""

    metric = "spearman"

    def __init__(self, path: str | None = None, word: str = "word", rating: str = "rating") -> None:
        """Take the YAML file's keys. `word` and `rating` name the table's columns, and `path` defaults to a sample."""
        self.path = path or SAMPLE
        self.word = word
        self.rating = rating

    def prepare(self) -> None:
        """Read the table. This happens before any training, so a fault in it shows early."""
        with Path(self.path).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        self.ratings = [float(row[self.rating]) for row in rows]
        self.pairs = [wicexp.find_pair(row["sentence1"], row["sentence2"], row[self.word]) for row in rows]

    def run(self, encoder: wicexp.Encoder) -> wicexp.Outcome:
        """Score the pairs with each state and similarity, and with a baseline."""
        systems = []
        for state, vectors in self.context.vectors(encoder, self.pairs).items():
            for similarity in self.context.similarities():
                params = {"state": state, "similarity": similarity.kind}
                systems.append(wicexp.Scores(params, {"test": similarity(vectors)}))
        baseline = [count_shared_words(pair) for pair in self.pairs]
        systems.append(wicexp.Scores({"control": "shared words"}, {"test": baseline}))

        lemmas = [pair.lemma for pair in self.pairs]
        return self.outcome({"test": wicexp.Items(self.ratings, groups=lemmas)}, systems)

    @staticmethod
    def plots(answers: wicexp.SplitPredictions, system: int, split: str) -> dict[str, Figure]:
        """Draw one system's scores for the report."""
        figure = Figure((9, 3.4), layout="constrained")
        axes = figure.subplots()
        axes.scatter(answers.labels or [], answers.scores(system), s=12, alpha=0.5)
        axes.set(xlabel=f"rating, on {split}", ylabel="score")
        return {"Each pair's score against its rating.": figure}


def count_shared_words(pair: wicexp.Pair) -> int:
    """Count the distinct words that both sentences have."""
    first, second = pair.uses
    return len(set(first.words) & set(second.words))
