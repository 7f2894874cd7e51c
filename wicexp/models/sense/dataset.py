"""Gather the examples for sense tuning from all sources, without the benchmarks' evaluation sentences."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby, islice

from wicexp.data.paths import user_path
from wicexp.data.semcor import TaggedWord, definition_use, load_tagged, read_tagged_table, without_mistyped_keys
from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.find_target import crop_to_window
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Split, Use, Words
from wicexp.data.wordnet import WordNet, open_wordnet
from wicexp.errors import WicexpError
from wicexp.models.sense.config import SEMCOR, SenseConfig
from wicexp.models.sense.contamination import ContaminationFilter
from wicexp.models.sense.corpus_sentences import corpus_sentences
from wicexp.models.sense.examples import SenseExamples
from wicexp.models.sense.held_out import Triples, is_held_out
from wicexp.models.sense.relatives import examples_from_relatives
from wicexp.models.sense.sense_vocabulary import SenseVocabulary
from wicexp.models.tagger.tagged_text import is_calibration_sentence
from wicexp.training.trainable import TrainingContext

log = logging.getLogger(__name__)

_FEWEST_WORDS = 4
_MOST_SENTENCES_SEARCHED = 2_000_000
"""How much of a large corpus is searched for relatives."""
_CASED = Tokenizer(lowercase=False)


def _has_wordnet_key(tagged: TaggedWord) -> bool:
    """Say whether a word is tagged with a WordNet sense key, such as `bank%1:14:00::`, and not with a user's label."""
    return "%" in tagged.keys[0]


class SenseDataset:
    """The training and validation data of sense tuning.

    Attributes:
        sources: The examples of each non-empty source, by the source's name.
        vocabulary: The senses in those examples.
        triples: The validation triples of SemCor's held-out lemmas, if SemCor is a source.
        checked_tasks: The data sets whose sentences were left out.
        tagger_text: Under `model.stores_tagger`, SemCor without the benchmarks' sentences. Held-out words stay in it.
    """

    def __init__(self, config: SenseConfig, context: TrainingContext) -> None:
        self._context = context
        self._contaminated_count = 0
        tagged = {name: self._read_tagged(name) for name in config.tagged}
        has_wordnet_keys = any(_has_wordnet_key(item) for item in chain.from_iterable(tagged.values()))
        self.vocabulary = SenseVocabulary(self.wordnet if has_wordnet_keys else None)
        if has_wordnet_keys:
            tagged = {name: without_mistyped_keys(items, self.wordnet, name) for name, items in tagged.items()}

        scored = context.scored_sentences(config.benchmarks)
        self.checked_tasks = scored.tasks
        self._benchmark_sentences = ContaminationFilter(scored.sentences)

        self.tagger_text: list[TaggedWord] = []
        if config.stores_tagger:
            self.tagger_text = self._without_contaminated(tagged[SEMCOR])

        self.triples: Triples | None = None
        held_out = [item for item in tagged.get(SEMCOR, ()) if is_held_out(item.lemma)]
        if held_out:
            self.triples = Triples(held_out, self.wordnet)
            tagged[SEMCOR] = [item for item in tagged[SEMCOR] if not is_held_out(item.lemma)]
        if config.stores_tagger:
            tagged[SEMCOR] = [item for item in tagged[SEMCOR] if not is_calibration_sentence(item.use.words)]
        if has_wordnet_keys and config.definitions:
            definitions = self._definitions(chain.from_iterable(tagged.values()))
            tagged["definitions"] = list(islice(definitions, config.definitions))
        if config.relatives:
            tagged["relatives"] = self._examples_from_relatives()[: config.relatives]

        sources = {name: self._tagged_examples(items) for name, items in tagged.items()}
        for name, split in context.further_pairs().items():
            sources[f"{name} pairs"] = self._pair_examples(name, split)
        if config.sentences:
            sources["corpus"] = self._corpus_examples(config.sentences)
        self.sources = {name: examples for name, examples in sources.items() if len(examples)}
        if not self.sources:
            raise WicexpError("No sentence is left to learn from. Those that model.benchmarks score are left out.")
        sizes = ", ".join(f"{len(examples.uses):,} uses from {name}" for name, examples in self.sources.items())
        log.info(
            f"Learning from {sizes}. {self._contaminated_count:,} sentences are left out, since a benchmark has them."
        )

    @cached_property
    def wordnet(self) -> WordNet:
        """WordNet, which is read only if a source needs it."""
        return open_wordnet(self._context.paths)

    def _read_tagged(self, name: str) -> list[TaggedWord]:
        """Read SemCor, a corpus in XML, or a table."""
        if name == SEMCOR:
            return load_tagged(self._context.paths, self.wordnet)
        path = user_path(name)
        is_archive = path.suffix.lower() in (".zip", ".tgz") or ".tar" in path.suffixes
        if path.is_dir() or is_archive or path.suffix.lower() == ".xml":
            return load_tagged(self._context.paths, self.wordnet, name)
        return read_tagged_table(path)

    def _is_contaminated(self, use: Use) -> bool:
        """Say whether the use's sentence overlaps with an evaluation sentence of a benchmark."""
        return use.words in self._benchmark_sentences

    def _without_contaminated(self, tagged: list[TaggedWord]) -> list[TaggedWord]:
        """Return the words whose sentences overlap with no benchmark."""
        kept: list[TaggedWord] = []
        for words, in_sentence in groupby(tagged, key=lambda item: item.use.words):
            if words not in self._benchmark_sentences:
                kept.extend(in_sentence)
        return kept

    def _examples_from_relatives(self) -> list[TaggedWord]:
        """Search the corpus for relatives. A sentence is checked against the benchmarks before its word is replaced."""
        log.info("Searching the corpus for words that can stand for the senses of ambiguous nouns.")
        sentences = islice(corpus_sentences(self._context.data, self._context.paths), _MOST_SENTENCES_SEARCHED)
        return examples_from_relatives(
            self.wordnet, sentences, is_excluded=lambda sentence: _CASED.words(sentence) in self._benchmark_sentences
        )

    def _definitions(self, tagged: Iterable[TaggedWord]) -> Iterator[TaggedWord]:
        """Yield a use for the definition of each sense of the ambiguous lemmas, the most often tagged lemma first."""
        counts: Counter[tuple[str, str]] = Counter()
        for item in tagged:
            _, _, sense_code = item.keys[0].partition("%")
            if sense_code:
                part_of_speech = sense_code[0]
                counts[item.lemma, part_of_speech] += 1
        seen_lemmas = set()
        for (lemma, _part_of_speech), _count in counts.most_common():
            if lemma in seen_lemmas:
                continue
            seen_lemmas.add(lemma)
            entries = self.wordnet.senses(lemma)
            if len(entries) > 1:
                for entry in entries:
                    yield TaggedWord(definition_use(self.wordnet, entry), (entry.key,), lemma)

    def _tagged_examples(self, tagged: list[TaggedWord]) -> SenseExamples:
        """Make one example per sentence from its tagged words, and add the words' senses to the vocabulary."""
        examples = []
        senses = []
        for _, group in groupby(tagged, key=lambda item: item.use.words):
            in_sentence = list(group)
            if self._is_contaminated(in_sentence[0].use):
                self._contaminated_count += 1
            else:
                examples.append([item.use for item in in_sentence])
                senses += [self.vocabulary.add(item) for item in in_sentence]
        return SenseExamples(examples, senses)

    def _pair_examples(self, name: str, split: Split) -> SenseExamples:
        """Make one example per labelled pair, with each sentence cropped around the target word."""
        # WiC's training split is exempt from the filter, so that scores stay comparable with published scores. WiC
        # repeats some training sentences in dev and test, but never a whole pair. Pairs that the run's tasks evaluate
        # on have already been removed.
        if name != "wic":
            kept = []
            for index, pair in enumerate(split.pairs):
                if any(self._is_contaminated(use) for use in pair.uses):
                    self._contaminated_count += 1
                else:
                    kept.append(index)
            split = split.subset(kept)
        words_on_each_side = (self._context.data.max_length - 1) // 2
        examples = [[crop_to_window(use, words_on_each_side) for use in pair.uses] for pair in split.pairs]
        return SenseExamples(examples, labels=split.labels)

    def _corpus_examples(self, count: int) -> SenseExamples:
        """Make examples from the corpus's first `count` suitable sentences. The uses are the content words."""
        max_length = self._context.data.max_length
        examples = []
        unsuitable_count = 0
        for text in corpus_sentences(self._context.data, self._context.paths):
            words = Words.of(text, _CASED.tokenize(text))
            uses = [Use(words, index) for index, word in enumerate(words) if is_content_word(word)]
            if not uses or not _FEWEST_WORDS <= len(words) <= max_length:
                unsuitable_count += 1
            elif self._is_contaminated(uses[0]):
                self._contaminated_count += 1
            else:
                examples.append(uses)
                if len(examples) == count:
                    break
        unsuitable = (
            f"{unsuitable_count:,} of its sentences have no content word, fewer than {_FEWEST_WORDS} tokens, "
            f"or more than data.max_length={max_length}"
        )
        if not examples:
            raise WicexpError(f"The corpus gives no sentence to learn from. {unsuitable}.")
        log.info(f"The corpus gives {len(examples):,} sentences. {unsuitable}, and are left out.")
        return SenseExamples(examples)
