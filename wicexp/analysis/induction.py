"""Word sense induction in a corpus: cluster a sample of a word's uses, label the clusters, and date them."""

import logging
from collections import Counter

import numpy as np

from wicexp.analysis.clustering import Attestation, Clustering, InducedSense
from wicexp.analysis.sense_labels import collocates, nearest_senses
from wicexp.analysis.study import Sample, Study
from wicexp.data.index.occurrence import Occurrence
from wicexp.data.index.word_forms import Query
from wicexp.errors import WicexpError
from wicexp.similarity.clustering import FEWEST_USES, principal_components
from wicexp.similarity.senses import UNASSIGNED, SenseClusters, find_senses

log = logging.getLogger(__name__)

_OLDEST_USES_READ = 30
_FEWEST_UNASSIGNED_TO_NAME = 5
_LARGE_UNASSIGNED_SHARE = 0.25
EARLIER_USES_READ = 150
"""To date the senses of a word, up to this many uses are read beyond its sample."""


def induce_senses(study: Study, query: Query, cluster_count: int | None, sample_size: int) -> Clustering:
    """Sample a word's uses, as many from each period or corpus where it has them, and cluster them."""
    (sample,) = study.samples([query], uses_per_period=max(1, sample_size // len(study.periods.names)))
    if not sample.uses:
        raise study.absence_error(query)
    if len(sample.uses) < max(FEWEST_USES, (cluster_count or 0) + 1):
        raise WicexpError(f"The corpus has the word in {len(sample.uses)} different contexts, too few to cluster.")
    return cluster_sample(study, sample, cluster_count, further_uses=EARLIER_USES_READ)


def cluster_sample(study: Study, sample: Sample, cluster_count: int | None, further_uses: int) -> Clustering:
    """Find the senses in a sample. Up to `further_uses` more are read to find each sense's first attestation."""
    word = sample.query.word
    parts_of_speech = study.parts_of_speech(word, sample.uses, sample.vectors)
    capitals = [use.is_capitalised for use in sample.uses]
    clusters = find_senses(
        sample.vectors,
        parts_of_speech,
        capitals,
        count=cluster_count,
        seed=study.seed,
        is_sense_tuned=study.is_sense_tuned,
    )
    assignment = clusters.assign(sample.vectors, parts_of_speech)
    typical_first = np.argsort(-assignment.typicality, kind="stable")
    labels = assignment.nearest if cluster_count else assignment.labels
    rows_by_cluster = {label: typical_first[labels[typical_first] == label] for label in set(labels.tolist())}
    unassigned_rows = rows_by_cluster.pop(UNASSIGNED, [])
    largest_first = sorted(rows_by_cluster, key=lambda label: (-len(rows_by_cluster[label]), label))

    cluster_rows = [rows_by_cluster[label] for label in largest_first]
    cluster_uses = [[sample.uses[row] for row in rows] for rows in cluster_rows]
    cluster_classes = [clusters.parts_of_speech[label] for label in largest_first]
    wordnet_senses = nearest_senses(study, word, [sample.vectors[rows] for rows in cluster_rows], cluster_classes)
    cluster_collocates = collocates(study, cluster_uses)
    points = principal_components(sample.vectors, count=2)
    attestations = {}
    if study.periods.are_years:
        attestations = _first_attestations(study, sample, clusters, assignment.clear_labels.tolist(), further_uses)
    senses = []
    for index, rows in enumerate(cluster_rows):
        sense = InducedSense(
            number=index + 1,
            uses=cluster_uses[index],
            part_of_speech=cluster_classes[index],
            wordnet_sense=wordnet_senses[index],
            collocates=cluster_collocates[index],
            points=points[rows],
            first=attestations.get(largest_first[index]),
        )
        senses.append(sense)
    unassigned = [sample.uses[row] for row in unassigned_rows]
    _warn_of_many_unassigned(word, sample.uses, unassigned)
    return Clustering(word, senses, unassigned, study.periods, total=int(sample.found.counts.sum()))


def _warn_of_many_unassigned(word: str, uses: list[Occurrence], unassigned: list[Occurrence]) -> None:
    """Name the periods whose shares leave out so many uses that they may hide a sense."""
    sampled_counts = Counter(use.period for use in uses)
    unassigned_counts = Counter(use.period for use in unassigned)
    findings = []
    for period, count in sorted(unassigned_counts.items()):
        if count >= _FEWEST_UNASSIGNED_TO_NAME and count / sampled_counts[period] >= _LARGE_UNASSIGNED_SHARE:
            findings.append(f"{count} of {sampled_counts[period]} in {period}")
    if findings:
        log.warning(
            f"Many sampled uses of {word!r} fit no cluster, and count in no share: {', '.join(findings)}. "
            "They may be a name or a further sense. In the table of uses, their cluster is empty."
        )


def _first_attestations(
    study: Study, sample: Sample, clusters: SenseClusters, clear_labels: list[int], further_uses: int
) -> dict[int, Attestation]:
    """Find each cluster's earliest clear use: first in the sample, and then among the uses before those."""
    document_years = study.collection.catalogue.document_years
    word = sample.query.word
    uses = list(sample.uses)
    years = document_years[sample.hits["document"]].tolist()
    labels = list(clear_labels)

    place = ["corpus", "sentence", "position"]
    sampled_places = set(sample.hits[place].tolist())
    unread = sample.found.hits[[hit not in sampled_places for hit in sample.found.hits[place].tolist()]]
    unread = unread[np.argsort(document_years[unread["document"]], kind="stable")]
    unread_years = document_years[unread["document"]]
    latest_first_year = max((years[row] for row in _earliest_rows(labels, years).values()), default=0)
    earlier_count = int(np.searchsorted(unread_years, latest_first_year))
    # An old sense is first attested among the oldest uses, and a new one shortly before its first use in the sample.
    oldest_count = min(_OLDEST_USES_READ, further_uses, earlier_count)
    is_read = np.zeros(len(unread), bool)
    is_read[:oldest_count] = True
    is_read[max(0, earlier_count - (further_uses - oldest_count)) : earlier_count] = True
    if is_read.any():
        further = [study.collection.occurrence(hit) for hit in unread[is_read]]
        vectors = study.encode(further, word)
        uses += further
        years += unread_years[is_read].tolist()
        labels += clusters.assign(vectors, study.parts_of_speech(word, further, vectors)).clear_labels.tolist()

    attestations = {}
    for label, row in _earliest_rows(labels, years).items():
        unread_before = int((unread_years[~is_read] < years[row]).sum())
        attestations[label] = Attestation(uses[row], years[row], unread_before)
    return attestations


def _earliest_rows(labels: list[int], years: list[int]) -> dict[int, int]:
    earliest: dict[int, int] = {}
    for row in sorted(range(len(labels)), key=years.__getitem__):
        if labels[row] != UNASSIGNED:
            earliest.setdefault(labels[row], row)
    return earliest
