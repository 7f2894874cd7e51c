"""`load`, and the model that it returns."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wicexp.encoders.base import Encoder, Vectors, spans_of
from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, truth
from wicexp.origin import Origin, load_origin
from wicexp.results import accuracy_metrics
from wicexp.similarity.fitted import Similarity, joined
from wicexp.stats import logistic
from wicexp.tasks.pairs.files import PairRow, read_pairs, with_gold
from wicexp.text.focus import Span, find_use
from wicexp.text.tokenizer import Token
from wicexp.text.uses import Use, Words

if TYPE_CHECKING:
    from wicexp.classifier import Classifier

log = logging.getLogger(__name__)

LONGEST_SENTENCE = 100_000
"""In words, for `embed`. The memory that reading one takes grows with its length."""
_PAIRS_AT_ONCE = 1000
_WORDS_NAMED = 8


class TooLong(WicexpError):
    def __init__(self, number: int, place: str = "") -> None:
        self.number = number
        super().__init__(
            f"{place or f'sentences[{number}]'} has over {LONGEST_SENTENCE:,} words. Split it into sentences."
        )


class Verdict(NamedTuple):
    same: bool | None
    """None for a bad row that was skipped."""
    probability: float | None
    """That the sense is the same. None if the similarity was saved without calibration."""
    unknown: tuple[str, ...] = ()
    """The focus word's forms that are not in the model's vocabulary."""
    id: str | None = None


class Model:
    """An encoder, and the similarity and the classifier that were fitted for it, if any."""

    folder: Path | None = None
    """Where `load` found it."""
    origin: Origin | None = None
    """How it was trained, where no folder says so."""

    def __init__(
        self,
        encoder: Encoder,
        similarity: Similarity | None = None,
        classifier: "Classifier | None" = None,
        name: str = "MODEL",
    ) -> None:
        self.encoder, self.similarity, self.classifier, self._name = encoder, similarity, classifier, name

    def tokenize(self, text: str) -> list[Token]:
        """The words that `embed` gives rows for, each with its span in `text`."""
        return self.encoder.tokenizer.tokenize(text)

    def embed(self, sentences: Iterable[str | Sequence[str]], state: str = "predictor") -> list[Vectors]:
        """A float32 array of (words, width) for each sentence.

        A string gets a row for each token of `tokenize`. A list of words gets a row for each of its words.
        `state="layers"` gives (layers, words, width), and `state="mix"` their weighted sum: ELMo vectors.
        """
        is_stacked = state in ("layers", "mix")
        if not is_stacked and state not in self.encoder.states:
            raise WicexpError(
                f"state={state!r} is not valid: give one of {', '.join(self.encoder.states)}, layers, mix."
            )
        if isinstance(sentences, str | bytes) or not isinstance(sentences, Iterable):
            raise WicexpError("embed takes a list of sentences. For a single one, call embed([sentence])[0].")
        read = [self._tokens(sentence, number) for number, sentence in enumerate(sentences)]
        tokens, spans = [tokens for tokens, _ in read], [spans for _, spans in read]
        found = {}
        for number, states in self.encoder.encode_spans(
            tokens, spans, self.encoder.stacked_states if is_stacked else [state]
        ):
            rows = np.stack([states[name] for name in self.encoder.stacked_states]) if is_stacked else states[state]
            found[number] = rows if state != "mix" else self.classifier.mixed(rows) if self.classifier else rows.mean(0)
        return [found[number] for number in range(len(read))]

    def compare(
        self,
        sentence1: str,
        sentence2: str,
        word: str | None = None,
        span1: Span | None = None,
        span2: Span | None = None,
    ) -> Verdict:
        """Whether the focus word means the same in both. Give any form of it, or its (start, end) characters."""
        similarity = self._fitted()
        (verdict,) = self._verdicts(
            similarity, [(_use(sentence1, word, span1, "1"), _use(sentence2, word, span2, "2"))]
        )
        _warn_of(Counter(verdict.unknown))
        return verdict

    def score(
        self, pairs: str | os.PathLike[str] | Iterable[Mapping[str, Any]], skip_bad: bool = False
    ) -> list[Verdict]:
        """A verdict for each row of a file, or for each dictionary with a table's keys."""
        return list(self.stream_scores(pairs, skip_bad))

    def stream_scores(
        self, pairs: str | os.PathLike[str] | Iterable[Mapping[str, Any]], skip_bad: bool = False
    ) -> Iterator[Verdict]:
        """`score` in constant memory. The error for bad rows names them all, and so comes last."""
        similarity, unknown, tally = self._fitted(), Counter[str](), Counter[bool]()
        if isinstance(pairs, str | os.PathLike):
            path = Path(pairs).expanduser()
            rows = with_gold(read_pairs(path, bad := BadRows(path)), path)
        elif isinstance(pairs, Mapping) or not isinstance(pairs, Iterable):
            raise WicexpError(
                "score takes a file's path, or a list of dictionaries with word, sentence1 and sentence2."
            )
        else:
            table: Any = pairs
            records = table.to_dict("records") if type(pairs).__module__.startswith("pandas") else pairs
            rows = read_pairs(records, bad := BadRows("The list of pairs"))
        while some := list[PairRow](islice(rows, _PAIRS_AT_ONCE)):
            if bad.lines and not skip_bad:
                continue
            verdicts = iter(self._verdicts(similarity, [row.pair.uses for row in some if row.pair]))
            for row in some:
                verdict = next(verdicts) if row.pair else Verdict(None, None)
                unknown.update(verdict.unknown)
                if row.pair and truth(row.label) is not None:
                    tally[verdict.same == truth(row.label)] += 1
                yield verdict._replace(id=row.id)
        if not skip_bad:
            bad.refuse("Fix them, or score the rest with --skip-bad (skip_bad=True).")
        if bad.lines:
            log.warning(f"{bad}\nThey get no answer.")
        _warn_of(unknown)
        if tally:
            share, low, high, n = accuracy_metrics("", tally[True], tally.total()).values()
            log.info(f"Accuracy on the {n:,} labelled pairs: {share:.1%} (95% interval {low:.1%} to {high:.1%})")

    def substitutes(
        self, sentence: str, word: str | None = None, span: Span | None = None, count: int = 10
    ) -> list[tuple[str, float]]:
        """The words that the model most expects in the focus position, with their probabilities."""
        return likeliest(*self.encoder.substitutes(_use(sentence, word, span, "")), count)

    def classify(self, texts: Iterable[str]) -> list[tuple[str, float]]:
        """Each text's label, and that label's probability."""
        from wicexp.tasks.texts.reviews import without_markup

        if self.classifier is None:
            raise WicexpError(
                f"This model has no classifier. Train one: wicexp evaluate model_dir={self._name} task=imdb"
            )
        is_list = isinstance(texts, Iterable) and not isinstance(texts, str)
        texts = list(texts) if is_list else []
        if not is_list or not all(isinstance(text, str) for text in texts):
            raise WicexpError("classify takes a list of strings.")
        log_odds = self.classifier.log_odds(self.encoder, map(without_markup, texts))
        return [(self.classifier.labels[value > 0], float(logistic(np.abs(value)))) for value in log_odds]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a model folder, which must be new or empty."""
        from wicexp import store

        path = Path(folder).expanduser()
        if path.exists() and (path.is_file() or any(path.iterdir())):
            raise WicexpError(f"{path} is not empty. Give a new folder.")
        store.save_model(path, self.encoder, self.similarity, self.training(), self.classifier)

    def training(self) -> Origin | None:
        """The record of how it was trained, if there is one."""
        return self.origin or (load_origin(self.folder) if self.folder else None)

    def _fitted(self) -> Similarity:
        remedy = f"wicexp evaluate model_dir={self._name} run_dir=runs/fitted, and then use runs/fitted/model"
        if self.similarity is None:
            raise WicexpError(f"This model has no fitted similarity. Fit one with: {remedy}")
        if self.similarity.sharpness is None:
            log.warning(f"This model's similarity is not calibrated, so it gives no probabilities. For those: {remedy}")
        return self.similarity

    def _verdicts(self, similarity: Similarity, pairs: list[tuple[Use, Use]]) -> list[Verdict]:
        states = similarity.states
        vectors = joined(self.encoder.encode_uses([use for uses in pairs for use in uses], states), states)
        verdicts = []
        for uses, margin in zip(
            pairs, similarity.margins(vectors.reshape(len(pairs), 2, vectors.shape[1])), strict=True
        ):
            forms = {use.words[use.focus].casefold(): use.words[use.focus] for use in reversed(uses)}
            unknown = tuple(form for form in reversed(forms.values()) if not self.encoder.knows(form))
            margin = (
                np.float64(np.inf) if uses[0] == uses[1] else margin
            )  # No labelled pair shows what a use and itself are.
            probability = similarity.sharpness and float(logistic(similarity.sharpness * margin))
            verdicts.append(Verdict(bool(margin > 0), probability, unknown))
        return verdicts

    def _tokens(self, sentence: object, number: int) -> tuple[Sequence[str], list[Span]]:
        """What the encoder reads, and each word's span in that."""
        encoder = self.encoder
        if isinstance(sentence, str):
            if len(sentence.split(None, LONGEST_SENTENCE)) > LONGEST_SENTENCE:
                raise TooLong(number)
            cut = encoder.tokenizer
            tokens = Words.of(sentence, cut.tokenize(sentence)) if encoder.reads_raw_text else cut.words(sentence)
            spans = list(pairwise(range(len(tokens) + 1)))
        else:
            words: list[Any] = list(sentence) if isinstance(sentence, Iterable) else [sentence]
            if not all(isinstance(word, str) for word in words):
                raise WicexpError(f"sentences[{number}] is {sentence!r:.60}: give a string or a list of strings.")
            pieces = encoder.pieces(words)
            tokens, spans = [token for word in pieces for token in word], spans_of(pieces)
        if len(tokens) > LONGEST_SENTENCE:
            raise TooLong(number)
        return tokens, spans


def load(path: str | os.PathLike[str], device: str = "cpu", precision: str = "32") -> Model:
    """Open a model folder or the run folder around it, a word2vec or GloVe file, `hf:NAME` or `py:module.Name`.

    `device` is PyTorch's name for one, such as "cuda", or "auto". A Hugging Face model also takes a `precision`.
    """
    from wicexp import store  # PyTorch takes seconds to import.
    from wicexp.nn.devices import usable_device

    folder = store.find_model(path)
    device = usable_device(device)
    encoder = store.load_encoder(folder, device, precision=str(precision))
    model = Model(
        encoder, store.load_similarity(folder, encoder), store.load_classifier(folder, device), os.fspath(path)
    )
    model.folder = folder
    return model


def likeliest(words: Sequence[str], chances: Vectors, count: int) -> list[tuple[str, float]]:
    """Whole words only: no punctuation, marker or piece."""
    ranked = (at for at in np.argsort(-chances, kind="stable").tolist() if words[at][:1].isalnum())
    return [(words[at], float(chances[at])) for at in islice(ranked, max(0, count))]


def _use(sentence: object, word: object, span: Any, side: str) -> Use:
    if not isinstance(sentence, str) or not isinstance(word, str | None):
        raise WicexpError(f"sentence{side} and word must be strings.")
    is_span = isinstance(span, Sequence) and len(span) == 2 and all(isinstance(at, int | np.integer) for at in span)
    if span is not None and not is_span:
        raise WicexpError(f"span{side} is {span!r:.40}: give two whole numbers, (start, end).")
    return find_use(sentence, word, span, side)


def _warn_of(unknown: Counter[str]) -> None:
    if unknown:
        named = ", ".join(repr(word[:40]) for word, _ in unknown.most_common(_WORDS_NAMED))
        more = f" and {len(unknown) - _WORDS_NAMED:,} more" if len(unknown) > _WORDS_NAMED else ""
        log.warning(f"The model does not know the focus word {named}{more}. Answers for such words are less sure.")
