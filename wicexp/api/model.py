"""The model that `wicexp.load` returns, with a method for each question that it answers."""

import logging
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wicexp.api.pair_stream import PairScorer, PairSource, PairStream
from wicexp.api.sentences import check_target_arguments, checked_text, is_collection, raw_text, tokenize_sentence
from wicexp.api.verdicts import Verdict, predict_pairs, warn_of_unknown
from wicexp.components.checks import require, require_one_of
from wicexp.data.paths import Paths, user_path
from wicexp.data.text.find_target import find_pair, find_use
from wicexp.data.text.languages import ENGLISH, main_language, pair_language
from wicexp.data.text.tokenizer import Token
from wicexp.data.text.uses import Span
from wicexp.data.wordnet import PARTS_OF_SPEECH
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder, Vectors, grain_similarity
from wicexp.models.language_check import LanguageCheck, WordNetLanguageCheck
from wicexp.models.protocols import predict_substitutes
from wicexp.results.provenance import Provenance, load_provenance
from wicexp.results.records import TITLES
from wicexp.results.stats import logistic
from wicexp.similarity.fitted import GRAINS, Similarity

if TYPE_CHECKING:
    from wicexp.analysis.change_results import Changes
    from wicexp.analysis.clustering import Clustering
    from wicexp.analysis.disambiguation import Disambiguator, Senses
    from wicexp.analysis.search import SearchHits
    from wicexp.analysis.tagging import Tags
    from wicexp.models.classifier.classifier import Classifier

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]
Corpora = Location | Iterable[Location]
"""A path or a glob, a list of them, a list of texts, or a DataFrame."""
Variants = Iterable[str] | Mapping[str, Iterable[str]]
_LAYERS = "layers"
_MIX = "mix"


class Model:
    """An encoder with the similarity and the text classifier that were fitted for it. `wicexp.load` opens one.

    Attributes:
        encoder: Turns words in context into vectors.
        similarity: The fitted score for two uses of a word, or None.
        classifier: The trained text classifier, or None.
        folder: Where `load` found the model, or None for a model that is only in memory.
        language: The code of the text's language if the user has stated it, and None if it is detected.
    """

    folder: Path | None = None
    classifier: "Classifier | None" = None
    _config_dirs: Sequence[Location] = ()
    provenance: Provenance | None = None
    """The record of the model's training, for a model that has no folder to hold it."""

    def __init__(
        self,
        encoder: Encoder,
        similarity: Similarity | None = None,
        classifier: "Classifier | None" = None,
        name: str = "MODEL",
        language: str | None = None,
        *,
        config_dirs: Sequence[Location] = (),
    ) -> None:
        self.encoder = encoder
        self.similarity = similarity
        self.classifier = classifier
        self.language = language
        self.language_check = LanguageCheck(encoder, language)
        self._name = name
        self._config_dirs = config_dirs
        self._disambiguators: dict[tuple[str, str | None], Disambiguator] = {}

    def __repr__(self) -> str:
        details = [f"encoder={self.encoder!r}"]
        if self.folder:
            details.insert(0, repr(self._name))
        if self.similarity:
            details.append(f"similarity={self.similarity.kind!r} on {self.similarity.state!r}")
        if self.classifier:
            details.append(f"classifier={list(self.classifier.labels)!r}")
        return f"Model({', '.join(details)})"

    def for_language(self, language: str) -> "Model":
        """Return the model that reads this language. That is this model itself, unless it is the default one."""
        return self

    def for_texts(self, texts: Sequence[str], name: str = "The text") -> "Model":
        """Return the model that reads the main language of some texts, which an error message calls `name`."""
        return self.for_language(self.readable_language(texts, name))

    def tokenize(self, text: str) -> list[Token]:
        """Split a text into the words that `embed` gives rows for.

        Args:
            text: One sentence, or a longer text.

        Returns:
            The tokens, each with its start and end in `text`.
        """
        return self.encoder.tokenizer.tokenize(text)

    def embed(
        self, sentences: Iterable[str | Sequence[str]], state: str | None = None, *, check_language: bool = True
    ) -> list[Vectors]:
        """Compute a vector for every word of each sentence.

        Args:
            sentences: Strings, which get a row for each token of `tokenize`, or lists of words, which get a row a word.
            state: One of the encoder's states, "layers" for all layers, or "mix" for their weighted sum, which gives
                ELMo vectors. The default is the state of the model's similarity, or else one that has seen the word.
            check_language: Whether to refuse text in a language that the model cannot read.

        Returns:
            A float32 array for each sentence, of (words, width), or (layers, words, width) for "layers".
        """
        if not is_collection(sentences):
            raise WicexpError("embed takes a list of sentences. For a single one, call embed([sentence])[0].")
        sentences = list(sentences)
        texts = [raw_text(sentence) for sentence in sentences]
        if check_language:
            model = self.for_texts(texts)
            model.language_check.require_most(texts, "The text")
        else:
            model = self.for_language(self.language or main_language(texts))
        return model._embed(sentences, state or model.state_for_vectors())

    def _embed(self, sentences: Sequence[str | Sequence[str]], state: str) -> list[Vectors]:
        valid_states = [*self.encoder.states, _LAYERS, _MIX]
        if state not in valid_states:
            raise WicexpError(f"state={state!r} is not valid: give one of {', '.join(valid_states)}.")
        tokenized = [tokenize_sentence(self.encoder, sentence, index) for index, sentence in enumerate(sentences)]
        tokens = [sentence.tokens for sentence in tokenized]
        word_spans = [sentence.word_spans for sentence in tokenized]
        needed_states = self.encoder.stacked_states if state in (_LAYERS, _MIX) else [state]
        vectors_by_index = {}
        for index, encoded in self.encoder.encode_spans(tokens, word_spans, needed_states):
            vectors_by_index[index] = self._vectors_in_state(encoded, state)
        return [vectors_by_index[index] for index in range(len(tokenized))]

    def embed_word(
        self,
        sentences: Iterable[str],
        word: str | None = None,
        spans: Iterable[Span] | None = None,
        state: str | None = None,
    ) -> Vectors:
        """Compute the vector of one target word in each sentence.

        Args:
            sentences: The sentences. The target may be marked in them, as in <t>bank</t>.
            word: The target word, in any of its forms.
            spans: The target's (start, end) characters in each sentence, in place of `word`.
            state: One of the encoder's states. The default is the same as for `embed`.

        Returns:
            A float32 array of (sentences, width).
        """
        if not is_collection(sentences):
            raise WicexpError("embed_word takes a list of sentences.")
        texts = list(sentences)
        language = self.readable_language([raw_text(text) for text in texts], "The text")
        target_spans: list[Span | None] = [None] * len(texts) if spans is None else list(spans)
        if len(target_spans) != len(texts):
            raise WicexpError(
                f"There are {len(texts):,} sentences and {len(target_spans):,} spans. Give a span for each."
            )
        uses = []
        for index, (text, span) in enumerate(zip(texts, target_spans, strict=True)):
            try:
                check_target_arguments(text, word, span)
                uses.append(find_use(text, word, span, language=language))
            except WicexpError as error:
                raise WicexpError(f"sentences[{index}]: {error}") from error
        model = self.for_language(language)
        model.language_check.require_most(texts, "The text")
        state = model._valid_state(state or model.state_for_vectors())
        return model.encoder.encode_uses(uses, [state])[state]

    def compare(
        self,
        sentence1: str,
        sentence2: str,
        word: str | None = None,
        span1: Span | None = None,
        span2: Span | None = None,
        grain: str | None = None,
    ) -> Verdict:
        """Predict whether a word has the same sense in two sentences.

        Args:
            sentence1: The first sentence. The target may be marked in it, as in <t>bank</t>.
            sentence2: The second sentence.
            word: The target word, in any of its forms.
            span1: The target's (start, end) characters in the first sentence.
            span2: The same for the second sentence.
            grain: For a sense-tuned model, "coarse" to separate only unrelated senses, or "fine" for all of WordNet's.

        Returns:
            The prediction, with its probability and the raw score.
        """
        first_text = checked_text(sentence1, word, span1, self.language_check, suffix="1")
        second_text = checked_text(sentence2, word, span2, self.language_check, suffix="2")
        language = self.language or pair_language(first_text, second_text)
        pair = find_pair(sentence1, sentence2, word, span1, span2, language=language)
        model = self.for_language(language)
        (verdict,) = predict_pairs(model.encoder, model._similarity(grain), [pair.uses])
        warn_of_unknown(Counter(verdict.unknown))
        return verdict

    def score(self, pairs: PairSource, *, skip_bad: bool = False, grain: str | None = None) -> list[Verdict]:
        """Do what `compare` does for many pairs. If they have labels, the accuracy is logged.

        Args:
            pairs: A file's path, a DataFrame, or dictionaries with the keys word, sentence1 and sentence2.
            skip_bad: Whether a bad row gets an empty prediction. Otherwise one error lists all bad rows.
            grain: "coarse" or "fine", as for `compare`.

        Returns:
            A prediction for each pair, in the order of the input.
        """
        return list(self.stream_scores(pairs, skip_bad=skip_bad, grain=grain))

    def stream_scores(
        self, pairs: PairSource, *, skip_bad: bool = False, grain: str | None = None
    ) -> Iterator[Verdict]:
        """Score pairs as `score` does, in constant memory.

        Args:
            pairs: A file's path, a DataFrame, or dictionaries with the keys word, sentence1 and sentence2.
            skip_bad: Whether a bad row gets an empty prediction. Otherwise one error at the end lists all bad rows.
            grain: "coarse" or "fine", as for `compare`.

        Yields:
            A prediction for each pair, in the order of the input.
        """

        @cache
        def scorer_of(model: Model) -> PairScorer:
            return PairScorer(model.encoder, model._similarity(grain))

        stream = PairStream(lambda language: scorer_of(self.for_language(language)), self.language_check, self.language)
        yield from stream.score(pairs, skip_bad=skip_bad)

    def substitutes(
        self, sentence: str, word: str | None = None, span: Span | None = None, count: int = 10
    ) -> list[tuple[str, float]]:
        """List the words that a language model most expects in the place of the target word.

        Args:
            sentence: The sentence.
            word: The target word, in any of its forms.
            span: The target's (start, end) characters.
            count: The number of words to list.

        Returns:
            The words and their probabilities, the likeliest first.
        """
        text = checked_text(sentence, word, span, self.language_check)
        language = self.language or main_language([text])
        use = find_use(sentence, word, span, language=language)
        vocabulary, probabilities = predict_substitutes(self.for_language(language).encoder, use)
        return likeliest_words(vocabulary, probabilities, count)

    def disambiguate(
        self,
        sentence: str,
        word: str | None = None,
        span: Span | None = None,
        part_of_speech: str | None = None,
        state: str | None = None,
        data_dir: Location | None = None,
    ) -> "Senses":
        """Rank the target word's WordNet senses.

        Args:
            sentence: The sentence.
            word: The target word, in any of its forms.
            span: The target's (start, end) characters.
            part_of_speech: "noun", "verb", "adj" or "adv", to rank only those senses. By default it is inferred.
            state: One of the encoder's states. The default is the state that the model's similarity uses.
            data_dir: Where WordNet and SemCor are. The default is WICEXP_DATA, and what is missing is downloaded.

        Returns:
            The senses with their keys, definitions and probabilities, the likeliest first. The list's attribute `best`
            is the first of them, or None if no sense fits.
        """
        require(part_of_speech in (None, *PARTS_OF_SPEECH), "part_of_speech", part_of_speech, "noun, verb, adj or adv")
        checked_text(sentence, word, span, WordNetLanguageCheck(self.language))
        use = find_use(sentence, word, span, language=ENGLISH)
        # In "gave it up", the target is the verb alone, and its senses are those of the whole phrase.
        is_split_phrase = word is not None and " " in word.strip() and " " not in use.words[use.focus]
        disambiguator = self.disambiguator(state, data_dir)
        (senses,) = disambiguator.senses([use], part_of_speech, entry=word if is_split_phrase else None)
        if not senses:
            raise WicexpError(f"WordNet has no {part_of_speech or 'entry'} for {use.words[use.focus]!r:.60}.")
        return senses

    def tag(self, text: str, state: str | None = None, data_dir: Location | None = None) -> "Tags":
        """Give each content word of a text its likeliest WordNet sense.

        Args:
            text: A sentence or a longer text. Each line is read by itself.
            state: One of the encoder's states. The default is the state that the model's similarity uses.
            data_dir: Where WordNet and SemCor are. The default is WICEXP_DATA, and what is missing is downloaded.

        Returns:
            A list with a `Tag` for each content word or compound. `rows()` gives a dictionary for each.
        """
        from wicexp.analysis.tagging import tag_text

        if not isinstance(text, str):
            raise WicexpError(f"tag takes one text as a string, and not a {type(text).__name__}.")
        check = WordNetLanguageCheck(self.language)
        check.require_most(text.splitlines(), "The text")
        return tag_text(self.disambiguator(state, data_dir), text, check)

    def disambiguator(self, state: str | None = None, data_dir: Location | None = None) -> "Disambiguator":
        """Return the object behind `disambiguate`, which takes many uses at once."""
        from wicexp.analysis.disambiguation import Disambiguator

        model = self.for_language(ENGLISH)
        state = model.state_for_meaning(state)
        paths = Paths.from_environment(data_dir)
        key = (state, paths.data_dir)
        if key not in model._disambiguators:
            model._disambiguators[key] = Disambiguator(model.encoder, state, paths)
        return model._disambiguators[key]

    def senses(
        self,
        word: str,
        corpus: Corpora,
        clusters: int | None = None,
        uses: int = 1000,
        state: str | None = None,
        seed: int = 0,
        *,
        by: str | None = None,
        bin: int | None = None,
        metadata: Location | None = None,
        document: str | None = None,
        pos: str | None = None,
        variants: Iterable[str] | None = None,
    ) -> "Clustering":
        """Find the senses that a word has in a sample of its uses.

        Args:
            word: The word, whose other forms are found too.
            corpus: A file, a folder or a glob, or a list of them, or a DataFrame, or a list of texts.
            clusters: The number of clusters. By default it is found from the uses, and may be 1.
            uses: The size of the sample, which the periods or the corpora share equally.
            state: One of the encoder's states. The default is the state that the model's similarity uses.
            seed: The seed of the sample and of k-means.
            by: The column or metadata field whose values divide the documents into periods or categories.
            bin: The number of years in a period.
            metadata: A table with a column `file` and further fields, for a corpus that is a folder.
            document: The column that says which rows of a table are one document.
            pos: "noun", "verb", "adj" or "adv", to take only those uses.
            variants: Other spellings of the word.

        Returns:
            The senses. `rows()` gives a dictionary for each use.
        """
        from wicexp.analysis.induction import induce_senses
        from wicexp.api import studies

        require(clusters is None or clusters > 1, "clusters", clusters, "2 or more")
        require(uses > 0, "uses", uses, "1 or more")
        query = studies.query_of(word, variants, pos)
        grouping = studies.grouping_of(by, bin, metadata, document)
        study = studies.open_study(self, studies.open_corpora(corpus, grouping.metadata), grouping, state, seed)
        return induce_senses(study, query, cluster_count=clusters, sample_size=uses)

    def change(
        self,
        old_corpus: Corpora,
        new_corpus: Corpora | None = None,
        words: Iterable[str] | None = None,
        uses: int | None = None,
        state: str | None = None,
        seed: int = 0,
        *,
        by: str | None = None,
        bin: int | None = None,
        metadata: Location | None = None,
        document: str | None = None,
        pos: str | None = None,
        variants: Variants | None = None,
    ) -> "Changes":
        """Rank words by how far their use differs between the periods of a corpus, or between two corpora.

        Args:
            old_corpus: A file, a folder, a glob, a DataFrame or a list of texts. With `by`, it is the whole corpus.
            new_corpus: The corpus to compare it with, if there is no `by`.
            words: The words to rank. By default, thousands are screened, and the likeliest to have changed are ranked.
            uses: The number of uses to sample for each word in each period. By default the periods share 300.
            state: One of the encoder's states. The default is the state that the model's similarity uses.
            seed: The seed of the samples, the control words and the test.
            by: The column or metadata field whose values divide the documents into periods or categories.
            bin: The number of years in a period.
            metadata: A table with a column `file` and further fields, for a corpus that is a folder.
            document: The column that says which rows of a table are one document.
            pos: "noun", "verb", "adj" or "adv", to take only those uses.
            variants: Other spellings of a single word, or a dictionary with the spellings of each word.

        Returns:
            A result for each word, from the largest change down. `rows()` gives a dictionary for each.
        """
        from wicexp.analysis.change import measure_change
        from wicexp.analysis.turning_point import FEWEST_USES
        from wicexp.api import studies

        require(uses is None or uses >= FEWEST_USES, "uses", uses, f"{FEWEST_USES} or more")
        queries = studies.queries_of(words, variants, pos)
        grouping = studies.grouping_of(by, bin, metadata, document)
        indexes, grouping = studies.open_compared_corpora(old_corpus, new_corpus, grouping)
        study = studies.open_study(self, indexes, grouping, state, seed)
        return measure_change(study, queries, part_of_speech=pos, uses_per_period=uses)

    def search(
        self,
        sentence: str,
        corpus: Corpora,
        word: str | None = None,
        span: Span | None = None,
        count: int = 20,
        uses: int = 5000,
        state: str | None = None,
        seed: int = 0,
        *,
        metadata: Location | None = None,
        document: str | None = None,
        pos: str | None = None,
        variants: Iterable[str] | None = None,
    ) -> "SearchHits":
        """Find the uses in a corpus that mean what the target word means in a sentence.

        Args:
            sentence: The example. The target may be marked in it, as in <t>fine</t>.
            corpus: A file, a folder or a glob, or a list of them, or a DataFrame, or a list of texts.
            word: The target word, whose other forms are found too.
            span: The target's (start, end) characters in the example.
            count: The number of hits.
            uses: The most uses to compare with the example. Of a commoner word, a random sample is searched.
            state: One of the encoder's states. The default is the state that the model's similarity uses.
            seed: The seed of that sample.
            metadata: A table with a column `file` and further fields, for a corpus that is a folder.
            document: The column that names the document of each row of a table.
            pos: "noun", "verb", "adj" or "adv", to take only those uses.
            variants: Other spellings of the word.

        Returns:
            The hits, the best first. `rows()` gives a dictionary for each.
        """
        from wicexp.analysis.search import search_uses
        from wicexp.api import studies

        require(count > 0, "count", count, "1 or more")
        require(uses > 0, "uses", uses, "1 or more")
        text = checked_text(sentence, word, span, self.language_check)
        example, word = studies.example_of(sentence, word, span, self.language or main_language([text]))
        query = studies.query_of(word, variants, pos)
        grouping = studies.grouping_of(by=None, years=None, metadata=metadata, document=document)
        study = studies.open_study(self, studies.open_corpora(corpus, grouping.metadata), grouping, state, seed)
        model = self.for_language(study.language)
        similarity = model.similarity
        if similarity is None or similarity.state != study.state:
            # The model's own similarity cannot score the study's vectors, but the coarse grain compares plain senses.
            similarity = grain_similarity(model.encoder, "coarse")
        return search_uses(study, query, example, similarity, count, most_uses=uses)

    def classify(self, texts: Iterable[str], *, check_language: bool = True) -> list[tuple[str, float]]:
        """Apply the text classifier that `task=imdb` trained.

        Args:
            texts: The texts, of any length.
            check_language: Whether to refuse text in a language that the model cannot read.

        Returns:
            Each text's label, and that label's probability.
        """
        from wicexp.tasks.classification.files import without_markup

        if self.classifier is None:
            raise WicexpError(f"This model has no classifier. Train one: {self._evaluate_command()} task=imdb")
        if is_collection(texts):
            texts = list(texts)
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise WicexpError("classify takes a list of strings.")
        if check_language:
            self.language_check.require_most(texts, "The text")

        negative_label, positive_label = self.classifier.labels
        predictions = []
        for log_odds in self.classifier.log_odds(self.encoder, map(without_markup, texts)):
            label = positive_label if log_odds > 0 else negative_label
            predictions.append((label, float(logistic(np.abs(log_odds)))))
        return predictions

    def save(self, folder: Location) -> None:
        """Write a model folder that `wicexp.load` opens.

        Args:
            folder: The folder, which must be new or empty.
        """
        from wicexp.models import store

        path = user_path(folder)
        if path.exists() and (path.is_file() or any(path.iterdir())):
            raise WicexpError(f"{path} is not empty. Give a new folder.")
        store.save_model(path, self.encoder, self.similarity, self.training(), self.classifier)

    def push_to_hub(self, name: str, *, private: bool = True) -> str:
        """Upload the model folder to the Hugging Face Hub, with a model card. `wicexp.load("hf:NAME")` opens it.

        Args:
            name: Your user name and the model's name, as in "me/my-model".
            private: Whether only you may see the model.

        Returns:
            The model's web address.
        """
        from wicexp.api.sharing import push_model

        return push_model(name, self.encoder, self.similarity, self.classifier, self.training(), is_public=not private)

    def training(self) -> Provenance | None:
        """Return the record of how the model was trained, if there is one."""
        if self.provenance or not self.folder:
            return self.provenance
        return load_provenance(self.folder)

    def state_for_vectors(self) -> str:
        """Return the default state of `embed` and `embed_word`. Static word vectors give each word's own vector."""
        return self.state_for_meaning() if self.encoder.reads_context else self.encoder.word_state

    def state_for_meaning(self, state: str | None = None) -> str:
        """Return the state in which uses of a word are compared.

        The order of preference is `state`, the state that the model's similarity uses, and a state that has seen the
        word. Static word vectors use their default state, the mean of the other words, since a word's own vector is
        the same in every sentence.
        """
        if state:
            return self._valid_state(state)
        fitted_states = self.similarity.states if self.similarity else []
        cheap_states = [name for name in fitted_states if name not in self.encoder.costly_states]
        if cheap_states:
            return self._valid_state(cheap_states[0])
        return self.encoder.word_state if self.encoder.reads_context else self.encoder.default_state

    def _valid_state(self, state: str) -> str:
        self.encoder.width(state)  # This refuses a state that the encoder lacks, and lists those that it has.
        return state

    def _vectors_in_state(self, encoded: dict[str, Vectors], state: str) -> Vectors:
        if state not in (_LAYERS, _MIX):
            return encoded[state]
        layers = np.stack([encoded[name] for name in self.encoder.stacked_states])
        if state == _LAYERS:
            return layers
        return self.classifier.mixed(layers) if self.classifier else layers.mean(axis=0)

    def readable_language(self, texts: Sequence[str], name: str) -> str:
        """Return the main language of some texts. Refuse one that the model cannot read, before a network is opened.

        A minority of foreign texts is left to the check of the model that is then picked.
        """
        language = self.language or main_language(texts)
        if language != ENGLISH:
            self.language_check.require_most(texts, name, warns=False)
        return language

    def _evaluate_command(self) -> str:
        """Return the start of a shell command that evaluates this model, for a message that gives advice."""
        words = ["wicexp", "evaluate"]
        for folder in self._config_dirs:
            words += ["--config-dir", os.fspath(folder)]
        return shlex.join([*words, f"model_dir={self._name}"])

    def _similarity(self, grain: str | None) -> Similarity:
        """Return the similarity to predict with, and warn if its answers are of less use than they seem."""
        if grain is not None:
            require_one_of("grain", grain, GRAINS)
            similarity = grain_similarity(self.encoder, grain)
            if similarity is None:
                raise WicexpError(
                    f"This model has no {grain} threshold. The default model has one, as does one that "
                    "experiment=sense_tune has trained on SemCor."
                )
            return similarity
        remedy = f"{self._evaluate_command()} run_dir=runs/fitted, and then use runs/fitted/model"
        if self.similarity is None:
            log.warning(f"This model has no fitted similarity, so it gives only a raw score. Fit one with: {remedy}")
            return Similarity(self.state_for_meaning(), "cosine")
        if self.similarity.platt_slope is None:
            log.warning(f"This model's similarity is not calibrated, so it gives no probabilities. For those: {remedy}")
        if self.similarity.fitted_on == TITLES["sample_pairs"]:
            log.warning(f"This model's similarity was fitted on the model-labelled sample. To fit it on WiC: {remedy}")
        return self.similarity


def likeliest_words(vocabulary: Sequence[str], probabilities: Vectors, count: int) -> list[tuple[str, float]]:
    """Return the `count` likeliest whole words, leaving out punctuation, special tokens and subwords."""
    ranked_ids = np.argsort(-probabilities, kind="stable").tolist()
    word_ids = (word_id for word_id in ranked_ids if vocabulary[word_id][:1].isalnum())
    return [(vocabulary[word_id], float(probabilities[word_id])) for word_id in islice(word_ids, max(0, count))]
