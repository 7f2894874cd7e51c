"""Check the arguments of `senses`, `change` and `search`, and open the corpora that they name."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from wicexp.analysis.change_results import OLD_AND_NEW
from wicexp.analysis.study import Study
from wicexp.components.checks import require
from wicexp.data.corpus.documents import Document
from wicexp.data.corpus.plain_text import unwrap
from wicexp.data.corpus.tables import document_of_row, text_columns
from wicexp.data.index.catalogue import Grouping
from wicexp.data.index.collection import Collection
from wicexp.data.index.corpus_index import CorpusIndex
from wicexp.data.index.occurrence import Occurrence
from wicexp.data.index.word_forms import Query
from wicexp.data.paths import Paths, user_path
from wicexp.data.text.find_target import locate
from wicexp.data.text.languages import ENGLISH, SAMPLE_SIZE
from wicexp.data.text.lemmas import lemma, lemma_in
from wicexp.data.text.targets import require_on_word
from wicexp.data.text.uses import Span
from wicexp.data.text.word_search import UNSPACED
from wicexp.data.wordnet import PARTS_OF_SPEECH
from wicexp.errors import WicexpError
from wicexp.io.cells import as_cell

if TYPE_CHECKING:
    from wicexp.api.model import Corpora, Location, Model, Variants

log = logging.getLogger(__name__)

_END_OF_A_PATH = re.compile(r"(?:[/*]|\w\.[a-z]\w{1,6})$")
_SEED_RANGE = 2**32
_LONGEST_FILE_NAME = 255
_FEWEST_WORDS_IN_A_TEXT = 2
_MISSING_IN_PANDAS = ("<NA>", "NaT")


@runtime_checkable
class _DataFrame(Protocol):
    """What is used of pandas' DataFrame, which wicexp does not depend on."""

    columns: Iterable[object]

    def itertuples(self, index: bool, name: None) -> Iterable[tuple[object, ...]]: ...  # noqa: FBT001


def grouping_of(by: str | None, years: int | None, metadata: "Location | None", document: str | None) -> Grouping:
    """Check the arguments that say how documents are divided."""
    require(isinstance(by, str | None), "by", by, "the name of a column or a metadata field")
    require(isinstance(document, str | None), "document", document, "the name of a column")
    require(years is None or (isinstance(years, Integral) and years > 0), "bin", years, "a whole number of years")
    if years and not by:
        raise WicexpError("--bin needs --by, which names the field with the year or the date.")
    return Grouping(by, years, user_path(metadata) if metadata else None, document)


def query_of(word: str, variants: Iterable[str] | str | None, part_of_speech: str | None) -> Query:
    """Check the arguments that say what is looked for."""
    require(isinstance(word, str), "word", word, "a string")
    require(part_of_speech in (None, *PARTS_OF_SPEECH), "pos", part_of_speech, "noun, verb, adj or adv")
    spellings = [variants] if isinstance(variants, str) else list(variants or ())
    require(all(isinstance(spelling, str) for spelling in spellings), "variants", variants, "a list of strings")
    return Query(word.strip(), tuple(spellings), part_of_speech)


def queries_of(
    words: Iterable[str] | None, variants: "Variants | None", part_of_speech: str | None
) -> list[Query] | None:
    """Check the words of `change`. Plain `variants` go with a single word, and a dictionary gives each word's."""
    require(part_of_speech in (None, *PARTS_OF_SPEECH), "pos", part_of_speech, "noun, verb, adj or adv")
    if words is None:
        if variants:
            raise WicexpError("--variants needs the words to be named.")
        return None
    listed = [words] if isinstance(words, str) else list(words)
    require(all(isinstance(word, str) for word in listed), "words", listed, "a list of strings")
    distinct_words = list(dict.fromkeys(word.strip() for word in listed))
    if not distinct_words:
        raise WicexpError("There are no words to compare. Name some.")
    if not isinstance(variants, Mapping):
        if variants and len(distinct_words) > 1:
            raise WicexpError("With several words, say whose each variant is, as in --variants show=shew.")
        variants = {distinct_words[0]: variants or ()}
    unknown_words = [word for word in variants if word not in distinct_words]
    if unknown_words:
        raise WicexpError(f"There are variants for {unknown_words[0]!r:.60}, which is not among the words.")
    return [query_of(word, variants.get(word), part_of_speech) for word in distinct_words]


def open_corpora(corpora: "Corpora", metadata: Path | None = None) -> list[CorpusIndex]:
    """Index a path, a DataFrame or a list of texts, or each path in a list."""
    if isinstance(corpora, _DataFrame):
        return [CorpusIndex.of_documents(_documents_of_frame(corpora), name="DataFrame")]
    is_collection = isinstance(corpora, Iterable) and not isinstance(corpora, str | bytes | Mapping)
    items: list[object] = list(corpora) if isinstance(corpora, Iterable) and is_collection else [corpora]
    require(bool(items), "corpus", corpora, "one or more")
    is_one_long_text = isinstance(corpora, str) and len(corpora) > _LONGEST_FILE_NAME and _is_text(corpora)
    if is_one_long_text or (is_collection and any(map(_is_text, items))):
        return [CorpusIndex.of_documents(_documents_of_texts(items), name="texts")]
    locations = []
    for item in items:
        if not isinstance(item, str | os.PathLike):
            raise WicexpError(
                f"A corpus is a path, a DataFrame or a list of texts, but this has a {type(item).__name__}."
            )
        locations.append(os.fspath(item))
    cache = Paths.from_environment().cache_folder
    return [CorpusIndex.of_files(location, cache, metadata) for location in dict.fromkeys(locations)]


def open_compared_corpora(
    old_corpus: "Corpora", new_corpus: "Corpora | None", grouping: Grouping
) -> tuple[list[CorpusIndex], Grouping]:
    """Open the corpora of `change`: any number that a field divides, or else an old one and a new one."""
    if not grouping.by and new_corpus is None:
        raise WicexpError("change needs two corpora, or one with --by, which names the field with each text's year.")
    indexes = open_corpora(old_corpus, grouping.metadata)
    if new_corpus is not None:
        indexes += open_corpora(new_corpus, grouping.metadata)
    if grouping.by:
        return indexes, grouping
    if len(indexes) != len(OLD_AND_NEW):
        raise WicexpError("The old and the new corpus are one path each. For several files, give a folder or a glob.")
    return indexes, replace(grouping, corpus_names=OLD_AND_NEW)


def open_study(
    model: "Model", indexes: Sequence[CorpusIndex], grouping: Grouping, state: str | None, seed: int
) -> Study:
    """Divide the documents, and pick the model for the corpora's language. Refuse a language that it cannot read."""
    collection = Collection(indexes, grouping)
    sentences_by_corpus = {index.name: index.spread_sentences(SAMPLE_SIZE // len(indexes) + 1) for index in indexes}
    all_sentences = [sentence for sentences in sentences_by_corpus.values() for sentence in sentences]
    language = model.readable_language(all_sentences, f"The corpus {' and '.join(sentences_by_corpus)}")
    model = model.for_language(language)
    for name, sentences in sentences_by_corpus.items():
        model.language_check.require_most(sentences, f"The corpus {name}")
    log.info(collection.catalogue.summary())
    state = model.state_for_meaning(state)
    return Study(model.encoder, state, collection, language, seed % _SEED_RANGE, Paths.from_environment())


def example_of(sentence: str, word: str | None, span: Span | None, language: str) -> tuple[Occurrence, str]:
    """Find the target in a search's example. Also return the word to look for, which by default is its lemma."""
    target = locate(sentence, word, span, language=language)
    require_on_word([target])
    example = Occurrence(target.sentence, target.span)
    if word:
        return example, word
    return example, lemma(example.word.lower()) if language == ENGLISH else lemma_in(example.word, language)


def _is_text(item: object) -> bool:
    """Tell a text from a path: it has spaces or is in a script without them, and does not look like a path."""
    if not isinstance(item, str) or os.path.exists(item):  # noqa: PTH110 (Path.exists raises an error for a long text.)
        return False
    has_several_words = len(item.split()) >= _FEWEST_WORDS_IN_A_TEXT or bool(UNSPACED.search(item))
    return has_several_words and not _END_OF_A_PATH.search(item)


def _documents_of_texts(texts: Sequence[object]) -> Iterator[Document]:
    for index, text in enumerate(texts):
        yield Document(unwrap(_cell_text(text)), name=f"text {index}")


def _documents_of_frame(frame: _DataFrame) -> Iterator[Document]:
    """Read the rows as those of a table. A row is named by its position, as `iloc` counts."""
    header = [str(name) for name in frame.columns]
    columns = text_columns(header)
    if not columns:
        raise WicexpError(f"The DataFrame has no column `text`. Its columns are: {', '.join(header)}.")
    for position, values in enumerate(frame.itertuples(index=False, name=None)):
        yield document_of_row(f"row {position}", header, [_cell_text(value) for value in values], columns)


def _cell_text(value: object) -> str:
    text = as_cell(value)
    return "" if text in _MISSING_IN_PANDAS else text
