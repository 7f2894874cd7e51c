"""A kind of task of your own: how alike are two uses of a word? All of it is in this folder.

wicexp evaluate --config-dir examples/ratings model_dir=MODEL task=ratings
"""

import csv
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import wicexp


class RatedPairs(wicexp.Task):
    metric = "spearman"

    def __init__(self, path: str | None = None, word: str = "word", rating: str = "rating") -> None:
        """`word` and `rating` name the table's columns. Without a `path`, it reads the model-labelled sample here."""
        self.path, self.word, self.rating = path or Path(__file__).with_name("sample.csv"), word, rating

    def prepare(self) -> None:
        with Path(self.path).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        self.ratings = [float(row[self.rating]) for row in rows]
        self.pairs = [wicexp.find_pair(row["sentence1"], row["sentence2"], row[self.word]) for row in rows]

    def run(self, encoder: wicexp.Encoder) -> wicexp.Outcome:
        systems = [
            wicexp.Scores({"state": state, "similarity": similarity.kind}, {"test": similarity(vectors)})
            for state, vectors in self.context.vectors(encoder, self.pairs).items()
            for similarity in self.context.similarities()
        ]
        shared = [len(set(first.words) & set(second.words)) for _, _, (first, second) in self.pairs]
        systems.append(wicexp.Scores({"control": "shared words"}, {"test": shared}))
        items = wicexp.Items(self.ratings, groups=[pair.lemma for pair in self.pairs])
        return self.outcome({"test": items}, systems)

    @staticmethod
    def plots(answers: Any, system: int, split: str) -> dict[str, Figure]:
        figure = Figure((9, 3.4), layout="constrained")
        axes = figure.subplots()
        axes.scatter(answers.labels, answers.scores(system), s=12, alpha=0.5)
        axes.set(xlabel=f"rating, on {split}", ylabel="score")
        return {"Each pair's score against its rating.": figure}
