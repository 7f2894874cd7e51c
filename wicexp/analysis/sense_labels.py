"""Describe the clusters of a word's uses by WordNet's nearest definition, and by their distinctive collocates."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from wicexp.analysis.lexicon import foreign_function_words
from wicexp.analysis.study import Study
from wicexp.data.index.occurrence import Occurrence
from wicexp.data.index.terms import terms_in
from wicexp.data.text.content_words import is_content_word
from wicexp.data.wordnet import PARTS_OF_SPEECH, WordNetSense
from wicexp.models.encoder import Vectors

_LEAST_PROBABILITY = 0.4
"""A definition labels a cluster if the tagger gives it this much probability, on average over the cluster's uses."""
_USES_TAGGED = 100
_COLLOCATES = 5
_WINDOW = 5
_FEWEST_DOCUMENTS = 2
_LEAST_RATIO = 2
"""A collocate is this many times as common beside the cluster's uses as beside the word's other uses."""
_SHORTEST_COLLOCATE = 3


def nearest_senses(
    study: Study, word: str, vectors_by_cluster: Sequence[Vectors], parts_of_speech: Sequence[str]
) -> list[WordNetSense | None]:
    """Return each cluster's WordNet sense, or None where none fits. A sense labels only its best cluster."""
    if not (study.tagger and study.wordnet):
        return [None] * len(vectors_by_cluster)
    proposals = []
    for cluster, (vectors, part_of_speech) in enumerate(zip(vectors_by_cluster, parts_of_speech, strict=True)):
        senses = study.wordnet.senses_of_form(word, part_of_speech) if part_of_speech in PARTS_OF_SPEECH else []
        if senses:
            tagged = vectors[:: len(vectors) // _USES_TAGGED + 1]
            predictions = study.tagger.predict(tagged, [senses] * len(tagged))
            probabilities = np.mean([prediction.probabilities for prediction in predictions], axis=0)
            proposals.append((probabilities.max(), cluster, senses[probabilities.argmax()]))
    nearest: list[WordNetSense | None] = [None] * len(vectors_by_cluster)
    for probability, cluster, sense in sorted(proposals, key=lambda proposal: -proposal[0]):
        if probability >= _LEAST_PROBABILITY and sense not in nearest:
            nearest[cluster] = sense
    return nearest


def collocates(study: Study, clusters: Sequence[Sequence[Occurrence]]) -> list[list[str]]:
    """List the words that are commoner near each cluster's uses than in the corpus, and than near the other uses."""
    counts_by_cluster = [_neighbour_counts(uses) for uses in clusters]
    all_counts = sum(counts_by_cluster, Counter[str]())
    use_count = sum(map(len, clusters))
    corpus_words = study.collection.catalogue.period_words.sum()
    function_words = foreign_function_words(study.collection, study.language)
    lists = []
    for uses, counts in zip(clusters, counts_by_cluster, strict=True):
        scores = {}
        for term, count in counts.items():
            share_elsewhere = (all_counts[term] - count) / max(1, use_count - len(uses))
            if count >= _FEWEST_DOCUMENTS and count / len(uses) >= _LEAST_RATIO * share_elsewhere:
                expected = 2 * _WINDOW * len(uses) * max(1, study.collection.term_count(term)) / corpus_words
                scores[term] = count * math.log(count / expected)  # This is the local mutual information.
        ranked = sorted(scores.keys() - function_words, key=lambda term: (-scores[term], term))
        lists.append(ranked[:_COLLOCATES])
    return lists


def _neighbour_counts(uses: Sequence[Occurrence]) -> Counter[str]:
    """Count the documents in which each content word stands near a use, or the uses if there are few documents."""
    sources = [(use.file, use.document) for use in uses]
    has_few_documents = len(set(sources)) < math.sqrt(len(uses))
    own_terms = {term for use in uses for term in terms_in(use.word)}
    sightings = set()
    for use, source in zip(uses, sources, strict=True):
        start, end = use.span
        neighbours = terms_in(use.sentence[:start])[-_WINDOW:] + terms_in(use.sentence[end:])[:_WINDOW]
        for term in set(neighbours) - own_terms:
            if is_content_word(term) and len(term) >= _SHORTEST_COLLOCATE:
                sightings.add((term, use.sentence if has_few_documents else source))
    return Counter(term for term, _ in sightings)
