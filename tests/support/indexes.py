"""Look words up in a corpus without a model."""

from wicexp.api.studies import open_corpora
from wicexp.data.index.catalogue import Grouping
from wicexp.data.index.collection import Collection
from wicexp.data.index.word_forms import Query


def collection_of(corpus, **grouping):
    return Collection(open_corpora(corpus, grouping.get("metadata")), Grouping(**grouping))


def found_uses(word, corpus, language="en", variants=(), part_of_speech=None, seed=0, **grouping):
    collection = collection_of(corpus, **grouping)
    found = collection.find(Query(word, variants, part_of_speech), language, seed)
    return [collection.occurrence(hit) for hit in found.hits]


def found_words(word, corpus, **options):
    return sorted(use.word for use in found_uses(word, corpus, **options))
