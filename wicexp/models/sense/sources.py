"""Gather a training's lessons."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice, zip_longest
from pathlib import Path

from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.occurrences import sentences
from wicexp.data.corpus.readers import read_documents
from wicexp.data.corpus.sources import find_sources
from wicexp.data.paths import user_path
from wicexp.data.semcor import Tagged, definition_use, load_tagged, read_tagged_table, without_mistyped_keys
from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.find_target import windowed
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Split, Use, Words
from wicexp.data.wordnet import WordNet, load_wordnet
from wicexp.errors import WicexpError
from wicexp.models.sense.config import SenseConfig
from wicexp.models.sense.contamination import Scored
from wicexp.models.sense.examples import Examples
from wicexp.models.sense.held_out import Triples, is_held_out
from wicexp.models.sense.sense_vocabulary import SenseVocabulary
from wicexp.training.trainable import TrainingContext

log = logging.getLogger(__name__)

SEMCOR = "semcor"
_FEWEST_WORDS, _MOST_FILES, _CASED = 4, 64, Tokenizer(lowercase=False)


class SenseDataset:
    """The lessons by their source, the senses in them, and the uses of the lemmas that are held out."""

    def __init__(self, model: SenseConfig, context: TrainingContext) -> None:
        self._context, self._dropped = context, 0
        tagged = {name: self._tagged(name) for name in model.tagged}
        has_keys = any("%" in item.keys[0] for some in tagged.values() for item in some)
        self.table, self.lessons = SenseVocabulary(self._wordnet if has_keys else None), dict[str, Examples]()
        if has_keys:
            tagged = {name: without_mistyped_keys(items, self._wordnet, name) for name, items in tagged.items()}
        scored_sentences, self.checked_tasks = context.scored_sentences(model.benchmarks)
        self._scored, self._unfit_sentences = Scored(scored_sentences), 0
        held = [item for item in tagged.get(SEMCOR, ()) if is_held_out(item.lemma)]
        self.triples = Triples(held, self._wordnet) if held else None
        if held:
            tagged[SEMCOR] = [item for item in tagged[SEMCOR] if not is_held_out(item.lemma)]
        if has_keys and model.definitions:
            tagged["definitions"] = list(islice(self._definitions(tagged.values()), model.definitions))
        for name, items in tagged.items():
            by_sentence = (list(alike) for _, alike in groupby(items, key=lambda item: item.use.words))
            kept = [some for some in by_sentence if self._is_new(some[0].use)]
            senses = [self.table.add(item) for some in kept for item in some]
            self.lessons[name] = Examples(([item.use for item in some] for some in kept), senses)
        for name, split in context.further_pairs().items():
            self.lessons[f"{name} pairs"] = self._pairs(split, (lambda use: True) if name == "wic" else self._is_new)
        if model.sentences:
            self.lessons["corpus"] = Examples(islice(self._corpus(), model.sentences))
            self._report_corpus()
        self.lessons = {name: lessons for name, lessons in self.lessons.items() if len(lessons)}
        if not self.lessons:
            raise WicexpError("No sentence is left to learn from. Those that model.benchmarks score are left out.")
        sizes = ", ".join(f"{len(lessons.uses):,} uses from {name}" for name, lessons in self.lessons.items())
        log.info(f"Learning from {sizes}. {self._dropped:,} sentences are left out, since a benchmark has them.")

    @cached_property
    def _wordnet(self) -> WordNet:
        return load_wordnet(self._context.paths)

    def _tagged(self, name: str) -> list[Tagged]:
        path = user_path(name)
        if (
            name == SEMCOR
            or path.is_dir()
            or path.suffix.lower() in (".xml", ".zip", ".tgz")
            or ".tar" in path.suffixes
        ):
            return load_tagged(self._context.paths, self._wordnet, None if name == SEMCOR else name)
        return read_tagged_table(path)

    def _is_new(self, use: Use) -> bool:
        is_scored = use.words in self._scored
        self._dropped += is_scored
        return not is_scored

    def _definitions(self, tagged: Iterable[list[Tagged]]) -> Iterator[Tagged]:
        counts = Counter((item.lemma, item.keys[0].partition("%")[2][:1]) for some in tagged for item in some)
        for lemma in dict.fromkeys(lemma for (lemma, kind), _ in counts.most_common() if kind):
            entries = self._wordnet.senses(lemma)
            for entry in entries if len(entries) > 1 else ():
                yield Tagged(definition_use(self._wordnet, entry), (entry.key,), lemma)

    def _pairs(self, split: Split, is_allowed: Callable[[Use], bool]) -> Examples:
        kept = split.part([at for at, pair in enumerate(split.pairs) if all(map(is_allowed, pair.uses))])
        reach = (self._context.data.max_length - 1) // 2
        return Examples(([windowed(use, reach) for use in pair.uses] for pair in kept.pairs), labels=kept.labels)

    def _corpus(self) -> Iterator[list[Use]]:
        """The content words of one sentence from each file in turn, of files that are spread over each source."""
        sources = find_sources(self._context.data, self._context.paths)
        for offset in range(max(len(source.files) for source in sources) // _MOST_FILES + 1):
            strides = ((source.files, len(source.files) // _MOST_FILES + 1) for source in sources)
            files = [path for paths, stride in strides if offset < stride for path in paths[offset::stride]]
            for text in (text for texts in zip_longest(*map(self._sentences_of, files)) for text in texts if text):
                words = Words.of(text, _CASED.tokenize(text))
                uses = [Use(words, at) for at, word in enumerate(words) if is_content_word(word)]
                if not (uses and _FEWEST_WORDS <= len(words) <= self._context.data.max_length):
                    self._unfit_sentences += 1
                elif self._is_new(uses[0]):
                    yield uses

    def _report_corpus(self) -> None:
        unfit = (
            f"{self._unfit_sentences:,} of its sentences have no content word, fewer than {_FEWEST_WORDS} tokens, "
            f"or more than data.max_length={self._context.data.max_length}"
        )
        if not len(self.lessons["corpus"]):
            raise WicexpError(f"The corpus gives no sentence to learn from. {unfit}.")
        log.info(f"The corpus gives {len(self.lessons['corpus']):,} sentences. {unfit}, and are left out.")

    def _sentences_of(self, path: Path) -> Iterator[str]:
        notes = Notes()
        for document in read_documents(path, notes):
            for paragraph in document.prose(notes).split("\n"):
                if paragraph.islower():
                    yield from _lower_case_sentences(paragraph, self._context.data.max_length)
                else:
                    yield from sentences(paragraph)


def _lower_case_sentences(paragraph: str, max_length: int) -> Iterator[str]:
    """Without capitals, every full stop ends a sentence. Such text may lack those too, so a long stretch is cut."""
    for tokens in _CASED.sentences(paragraph):
        for first in range(0, len(tokens), max_length):
            piece = tokens[first : first + max_length]
            yield paragraph[piece[0].start : piece[-1].end]
