"""`load`, and the model that it returns."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wicexp.api.verdicts import Verdict, verdicts, warn_of_unknown
from wicexp.components.checks import require, require_one_of
from wicexp.data.pair_files import PairRow, read_pairs, with_gold
from wicexp.data.paths import Paths, user_path
from wicexp.data.text.find_target import Span, find_pair, find_use
from wicexp.data.text.marks import without_marks
from wicexp.data.text.tokenizer import Token
from wicexp.data.text.uses import Use, Words, as_written
from wicexp.data.wordnet import PARTS_OF_SPEECH
from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, truth
from wicexp.models.encoder import Encoder, Vectors, spans_of
from wicexp.models.language_check import LanguageCheck
from wicexp.results.provenance import Provenance, load_provenance
from wicexp.results.records import TITLES, accuracy_metrics
from wicexp.results.stats import logistic
from wicexp.similarity.fitted import GRAINS, Similarity
from wicexp.tasks.pairs.audit import pair_hash

if TYPE_CHECKING:
    from wicexp.analysis.change import WordChange
    from wicexp.analysis.disambiguation import Disambiguator, Sense
    from wicexp.analysis.induction import Clustering
    from wicexp.models.classifier.classifier import Classifier

log = logging.getLogger(__name__)

LONGEST_SENTENCE = 100_000
"""In words, for `embed`. The memory that reading one takes grows with its length."""
_PAIRS_AT_ONCE = 1000

Location = str | os.PathLike[str]


class TooLong(WicexpError):
    def __init__(self, number: int, place: str = "") -> None:
        self.number = number
        super().__init__(
            f"{place or f'sentences[{number}]'} has over {LONGEST_SENTENCE:,} words. Split it into sentences."
        )


class Model:
    """An encoder, and the similarity and the classifier that were fitted for it, if any."""

    folder: Path | None = None
    """Where `load` found it."""
    provenance: Provenance | None = None
    """How it was trained, where no folder says so."""

    def __init__(
        self,
        encoder: Encoder,
        similarity: Similarity | None = None,
        classifier: "Classifier | None" = None,
        name: str = "MODEL",
        language: str | None = None,
    ) -> None:
        self.encoder, self.similarity, self.classifier, self._name = encoder, similarity, classifier, name
        self.language_check = LanguageCheck(encoder, language)
        self._disambiguators: dict[tuple[str, str | None], Disambiguator] = {}

    def tokenize(self, text: str) -> list[Token]:
        """The words that `embed` gives rows for, each with its span in `text`."""
        return self.encoder.tokenizer.tokenize(text)

    def embed(
        self, sentences: Iterable[str | Sequence[str]], state: str | None = None, *, check_language: bool = True
    ) -> list[Vectors]:
        """A float32 array of (words, width) for each sentence.

        A string gets a row for each token of `tokenize`. A list of words gets a row for each of its words.
        `state="layers"` gives (layers, words, width), and `state="mix"` their weighted sum: ELMo vectors.
        The default state is that of `state_for_vectors`. With `check_language`, foreign text is refused.
        """
        state = state or self.state_for_vectors()
        is_stacked = state in ("layers", "mix")
        if not is_stacked and state not in self.encoder.states:
            raise WicexpError(
                f"state={state!r} is not valid: give one of {', '.join(self.encoder.states)}, layers, mix."
            )
        if isinstance(sentences, str | bytes) or not isinstance(sentences, Iterable):
            raise WicexpError("embed takes a list of sentences. For a single one, call embed([sentence])[0].")
        read = [self._tokens(sentence, number) for number, sentence in enumerate(sentences)]
        tokens, spans = [tokens for tokens, _ in read], [spans for _, spans in read]
        if check_language:
            self.language_check.require_most([as_written(words)[0] for words in tokens], "The text")
        found = {}
        for number, states in self.encoder.encode_spans(
            tokens, spans, self.encoder.stacked_states if is_stacked else [state]
        ):
            rows = np.stack([states[name] for name in self.encoder.stacked_states]) if is_stacked else states[state]
            found[number] = rows if state != "mix" else self.classifier.mixed(rows) if self.classifier else rows.mean(0)
        return [found[number] for number in range(len(read))]

    def embed_word(
        self,
        sentences: Iterable[str],
        word: str | None = None,
        spans: Iterable[Span] | None = None,
        state: str | None = None,
    ) -> Vectors:
        """The focus word's vector in each sentence, as (sentences, width). Give any form of it, or each one's span."""
        if isinstance(sentences, str | bytes) or not isinstance(sentences, Iterable):
            raise WicexpError("embed_word takes a list of sentences.")
        texts, state = list(sentences), state or self.state_for_vectors()
        self.encoder.width(state)
        places: list[Span | None] = [None] * len(texts) if spans is None else list(spans)
        if len(places) != len(texts):
            raise WicexpError(f"There are {len(texts):,} sentences and {len(places):,} spans. Give a span for each.")
        uses = []
        for number, (text, span) in enumerate(zip(texts, places, strict=True)):
            try:
                _check_arguments(text, word, span, "")
                uses.append(find_use(text, word, span))
            except WicexpError as error:
                raise WicexpError(f"sentences[{number}]: {error}") from error
        self.language_check.require_most(texts, "The text")
        return self.encoder.encode_uses(uses, [state])[state]

    def compare(
        self,
        sentence1: str,
        sentence2: str,
        word: str | None = None,
        span1: Span | None = None,
        span2: Span | None = None,
        grain: str | None = None,
    ) -> Verdict:
        """Whether the focus word means the same in both. Give any form of it, or its (start, end) characters.

        A model that has learned senses takes a `grain`: coarse parts only unrelated senses, and fine all of WordNet's.
        """
        for side, sentence, span in (("1", sentence1, span1), ("2", sentence2, span2)):
            _check_arguments(sentence, word, span, side)
            self.language_check.require(without_marks(sentence, f"sentence{side}").text, f"sentence{side}")
        uses = find_pair(sentence1, sentence2, word, span1, span2).uses
        (verdict,) = verdicts(self.encoder, self._similarity(grain), [uses])
        warn_of_unknown(Counter(verdict.unknown))
        return verdict

    def score(
        self,
        pairs: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
        skip_bad: bool = False,
        grain: str | None = None,
    ) -> list[Verdict]:
        """A verdict for each row of a file, or for each dictionary with a table's keys."""
        return list(self.stream_scores(pairs, skip_bad, grain))

    def stream_scores(
        self,
        pairs: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
        skip_bad: bool = False,
        grain: str | None = None,
    ) -> Iterator[Verdict]:
        """`score` in constant memory. The error for bad rows names them all, and so comes last."""
        similarity, unknown, tally = self._similarity(grain), Counter[str](), Counter[bool]()
        if isinstance(pairs, str | os.PathLike):
            path = user_path(pairs)
            rows = with_gold(read_pairs(path, bad := BadRows(path)), path)
        elif isinstance(pairs, Mapping) or not isinstance(pairs, Iterable):
            raise WicexpError(
                "score takes a file's path, or a list of dictionaries with word, sentence1 and sentence2."
            )
        else:
            table: Any = pairs
            records = table.to_dict("records") if type(pairs).__module__.startswith("pandas") else pairs
            rows = read_pairs(records, bad := BadRows("The list of pairs"))
        fitted_pairs, fitted_count = set(similarity.fitted_pairs.split()), 0
        foreign: list[str] = []
        rows = (self._if_readable(row, bad, foreign) for row in rows)
        while some := list[PairRow](islice(rows, _PAIRS_AT_ONCE)):
            if bad.lines and not skip_bad:
                continue
            answers = iter(verdicts(self.encoder, similarity, [row.pair.uses for row in some if row.pair]))
            for row in some:
                verdict = next(answers) if row.pair else Verdict(None, None)
                unknown.update(verdict.unknown)
                if row.pair and verdict.same is not None and truth(row.label) is not None:
                    if pair_hash(row.pair) in fitted_pairs:
                        fitted_count += 1
                    else:
                        tally[verdict.same == truth(row.label)] += 1
                yield verdict._replace(id=row.id)
        way_out = f"\n{self.language_check.refusal('Such a row', foreign[0])}" if foreign else ""
        if not skip_bad:
            bad.refuse(f"Fix them, or score the rest with --skip-bad (skip_bad=True).{way_out}")
        if bad.lines:
            log.warning(f"{bad}\nThey get no answer.{way_out}")
        warn_of_unknown(unknown)
        if fitted_count:
            log.info(f"The similarity was fitted on {fitted_count:,} of these pairs, so they count in no accuracy.")
        if tally:
            share, low, high, n = accuracy_metrics("", tally[True], tally.total()).values()
            log.info(f"Accuracy on the {n:,} labelled pairs: {share:.1%} (95% interval {low:.1%} to {high:.1%})")

    def substitutes(
        self, sentence: str, word: str | None = None, span: Span | None = None, count: int = 10
    ) -> list[tuple[str, float]]:
        """The words that the model most expects in the focus position, with their probabilities."""
        return likeliest(*self.encoder.substitutes(self._readable_use(sentence, word, span)), count)

    def disambiguate(
        self,
        sentence: str,
        word: str | None = None,
        span: Span | None = None,
        part_of_speech: str | None = None,
        state: str | None = None,
        data_dir: Location | None = None,
    ) -> list["Sense"]:
        """The focus word's WordNet senses, the likeliest first. `part_of_speech` is noun, verb, adj or adv."""
        require(part_of_speech in (None, *PARTS_OF_SPEECH), "part_of_speech", part_of_speech, "noun, verb, adj or adv")
        use = self._readable_use(sentence, word, span)
        (senses,) = self.disambiguator(state, data_dir).senses([use], part_of_speech)
        if not senses:
            raise WicexpError(f"WordNet has no {part_of_speech or 'entry'} for {use.words[use.focus]!r:.60}.")
        return senses

    def disambiguator(self, state: str | None = None, data_dir: Location | None = None) -> "Disambiguator":
        """For many uses at once."""
        from wicexp.analysis.disambiguation import Disambiguator

        state, paths = self.state_for_meaning(state), Paths.from_environment(data_dir)
        if (key := (state, paths.data_dir)) not in self._disambiguators:
            self._disambiguators[key] = Disambiguator(self.encoder, state, paths)
        return self._disambiguators[key]

    def senses(
        self,
        word: str,
        corpus: Location | Sequence[Location],
        clusters: int | None = None,
        uses: int = 1000,
        state: str | None = None,
        seed: int = 0,
    ) -> "Clustering":
        """Cluster a sample of the word's uses in one corpus or several."""
        from wicexp.analysis.induction import find_senses

        corpora = list(dict.fromkeys(map(_location, corpus if isinstance(corpus, list | tuple) else [corpus])))
        require(isinstance(word, str), "word", word, "a string")
        require(bool(corpora), "corpus", corpus, "one or more")
        require(clusters is None or clusters > 1, "clusters", clusters, "2 or more")
        require(uses > 0, "uses", uses, "1 or more")
        state = self.state_for_meaning(state)
        return find_senses(self.encoder, state, word, corpora, clusters, uses, seed % 2**32, self.language_check)

    def change(
        self,
        old_corpus: Location,
        new_corpus: Location,
        words: Iterable[str] | None = None,
        uses: int = 150,
        state: str | None = None,
        seed: int = 0,
    ) -> list["WordChange"]:
        """The words, by default the commonest, ranked by how far their use differs between the two corpora."""
        from wicexp.analysis.change import FEWEST_USES, measure_change

        wanted = None if words is None else [words] if isinstance(words, str) else list(words)
        require(all(isinstance(word, str) for word in wanted or ()), "words", wanted, "a list of strings")
        require(uses >= FEWEST_USES, "uses", uses, f"{FEWEST_USES} or more")
        old, new = _location(old_corpus), _location(new_corpus)
        state = self.state_for_meaning(state)
        return measure_change(self.encoder, state, old, new, wanted, uses, seed % 2**32, self.language_check)

    def classify(self, texts: Iterable[str], *, check_language: bool = True) -> list[tuple[str, float]]:
        """Each text's label, and that label's probability."""
        from wicexp.tasks.classification.files import without_markup

        if self.classifier is None:
            raise WicexpError(
                f"This model has no classifier. Train one: wicexp evaluate model_dir={self._name} task=imdb"
            )
        is_list = isinstance(texts, Iterable) and not isinstance(texts, str)
        texts = list(texts) if is_list else []
        if not is_list or not all(isinstance(text, str) for text in texts):
            raise WicexpError("classify takes a list of strings.")
        if check_language:
            self.language_check.require_most(texts, "The text")
        log_odds = self.classifier.log_odds(self.encoder, map(without_markup, texts))
        return [(self.classifier.labels[value > 0], float(logistic(np.abs(value)))) for value in log_odds]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a model folder, which must be new or empty."""
        from wicexp.models import store

        path = user_path(folder)
        if path.exists() and (path.is_file() or any(path.iterdir())):
            raise WicexpError(f"{path} is not empty. Give a new folder.")
        store.save_model(path, self.encoder, self.similarity, self.training(), self.classifier)

    def training(self) -> Provenance | None:
        """The record of how it was trained, if there is one."""
        return self.provenance or (load_provenance(self.folder) if self.folder else None)

    def state_for_vectors(self) -> str:
        """The default of `embed` and `embed_word`: as for meaning, but word vectors give each word's own."""
        return self.state_for_meaning() if self.encoder.reads_context else self.encoder.word_state

    def state_for_meaning(self, state: str | None = None) -> str:
        """The one that is asked for, or else that of the model's similarity, or else one that has seen the word.

        Of word vectors, only the mean of the other words can tell two uses apart.
        """
        encoder = self.encoder
        fitted = self.similarity.states if self.similarity else []
        default = encoder.word_state if encoder.reads_context else encoder.default_state
        state = state or next((name for name in fitted if name not in encoder.costly_states), default)
        encoder.width(state)
        return state

    def _readable_use(self, sentence: str, word: str | None, span: Span | None) -> Use:
        _check_arguments(sentence, word, span, "")
        self.language_check.require(without_marks(sentence).text, "The sentence")
        return find_use(sentence, word, span)

    def _if_readable(self, row: PairRow, bad: BadRows, foreign: list[str]) -> PairRow:
        """A row in a language that the model cannot read is a bad one. Its language is added to `foreign`."""
        for side, use in enumerate(row.pair.uses if row.pair else (), 1):
            if language := self.language_check.foreign_language(as_written(use.words)[0]):
                bad.add(
                    row.row, f"the model cannot read the language of sentence{side}, which seems to be {language!r}"
                )
                foreign.append(language)
                return row._replace(pair=None)
        return row

    def _similarity(self, grain: str | None) -> Similarity:
        if grain is not None:
            require_one_of("grain", grain, GRAINS)
            if grain not in self.encoder.grains:
                raise WicexpError(
                    f"This model has no {grain} verdict. The default model has one, as does one that "
                    "experiment=sense_tune has taught on SemCor."
                )
            return Similarity.of_grain(self.encoder.default_state, *self.encoder.grains[grain])
        remedy = f"wicexp evaluate model_dir={self._name} run_dir=runs/fitted, and then use runs/fitted/model"
        if self.similarity is None:
            log.warning(f"This model has no fitted similarity, so it gives only a raw score. Fit one with: {remedy}")
            return Similarity(self.state_for_meaning(), "cosine")
        if self.similarity.sharpness is None:
            log.warning(f"This model's similarity is not calibrated, so it gives no probabilities. For those: {remedy}")
        if self.similarity.fitted_on == TITLES["sample_pairs"]:
            log.warning(f"This model's similarity was fitted on the model-labelled sample. To fit it on WiC: {remedy}")
        return self.similarity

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


def load(
    path: Location | None = None, device: str = "cpu", precision: str = "32", language: str | None = None
) -> Model:
    """Open a model folder or the run folder around it, a word2vec or GloVe file, `hf:NAME` or `py:module.Name`.

    With no path, it opens the default model.
    `device` is PyTorch's name for one, such as "cuda", or "auto". A Hugging Face model also takes a `precision`.
    Text in a language that the model cannot read is refused. `language`, such as "en", overrides what is detected.
    """
    from wicexp.models import store
    from wicexp.nn.devices import usable_device

    path = store.READY if path is None else path
    folder = store.find_model(path)
    device = usable_device(device)
    encoder = store.load_encoder(folder, device, precision=str(precision))
    similarity, classifier = store.load_similarity(folder, encoder), store.load_classifier(folder, device)
    model = Model(encoder, similarity, classifier, os.fspath(path), language)
    model.folder = folder
    return model


def likeliest(words: Sequence[str], chances: Vectors, count: int) -> list[tuple[str, float]]:
    """Whole words only: no punctuation, marker or piece."""
    ranked = (at for at in np.argsort(-chances, kind="stable").tolist() if words[at][:1].isalnum())
    return [(words[at], float(chances[at])) for at in islice(ranked, max(0, count))]


def _check_arguments(sentence: object, word: object, span: object, side: str) -> None:
    if not isinstance(sentence, str) or not isinstance(word, str | None):
        raise WicexpError(f"sentence{side} and word must be strings.")
    is_span = isinstance(span, Sequence) and len(span) == 2 and all(isinstance(at, int | np.integer) for at in span)
    if span is not None and not is_span:
        raise WicexpError(f"span{side} is {span!r:.40}: give two whole numbers, (start, end).")


def _location(corpus: object) -> str:
    if not isinstance(corpus, str | os.PathLike):
        raise WicexpError(f"A corpus is the path of a file or a folder, or a glob, and not {corpus!r:.40}.")
    return os.fspath(corpus)
