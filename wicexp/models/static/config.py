"""The settings of word2vec."""

from dataclasses import dataclass

from wicexp.components.checks import require_one_of, require_positive


@dataclass(kw_only=True)
class Word2VecConfig:
    """The keys of `model` for word2vec, which docs/reference.md explains."""

    name: str = "word2vec"
    objective: str = "skipgram"
    width: int = 256
    negatives: int = 5
    window: int = 5
    random_unknowns: bool = False

    def __post_init__(self) -> None:
        require_one_of("model.objective", self.objective, ["skipgram", "cbow"])
        require_positive(self, "model.", "width", "negatives", "window")
