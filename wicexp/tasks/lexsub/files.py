"""The files of SemEval-2007's substitution task, as Melamud prepared them."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from wicexp.data.datasets import find_file, highest_files, require_file
from wicexp.data.text.find_target import crop_to_window
from wicexp.data.text.uses import Use
from wicexp.errors import CannotScore, WicexpError
from wicexp.io.rows import read_lines

_CONTEXT = re.compile(r'<instance id="([^"]*)">\s*<context>([^<]*)<head>([^<]*)</head>([^<]*)</context>')
_GOLD_LINE = re.compile(r"(?P<lemma>\S[^:]*) (?P<id>\S+) ::(?P<substitutes>.*)")
_SUBSTITUTE = re.compile(r"\s*(?P<word>\S.*?) (?P<votes>\d{1,9})\s*")
_PREPROCESSED_LINE = re.compile(r"(?P<lemma>[^\t]*)\t(?P<id>[^\t]*)\t(?P<index>\d{1,9})\t(?P<sentence>[^\t]*)")
_BROKEN_ENTITY = re.compile(r"(&#\d+) ;")
"""An XML entity with a stray space before the semicolon, as in "&#8217 ;"."""
_SEMEVAL_PREFIX = "lst"
"""The start of the names of SemEval-2007's own files, such as lst_test.gold."""

Gold = dict[tuple[str, str], dict[str, int]]
"""The one-word substitutes of each (lemma, id), with the number of annotators who gave each substitute."""


class SubstitutionItem(NamedTuple):
    """One sentence, with the substitutes that people gave for its target word and the candidates to rank."""

    id: str
    lemma: str
    """The lemma with its part of speech, as in bright.a."""
    use: Use
    gold: dict[str, int]
    """The number of people who gave each substitute."""
    candidates: list[str]


class SubstitutionData(NamedTuple):
    """The items of each split, and the number of items that were left out, by the reason."""

    splits: dict[str, list[SubstitutionItem]]
    hidden_test: list[Use]
    """All the data set's sentences if test is not scored, so that sense tuning can still exclude them."""
    left_out: dict[str, int]


def read_items(location: Path, *, wants_test: bool) -> SubstitutionData:
    """Read the data set from its folder, or from one of its files. The trial sentences are dev.

    Substitutes with a space or a hyphen are left out, and so are the items that have no substitute left.
    """
    folder = location if location.is_dir() else location.parent
    gold_files = _gold_files(location, wants_test=wants_test)
    golds = {split: _read_gold(path) for split, path in gold_files.items()}
    sentences = _read_sentences(folder, list(gold_files.values()))
    candidates_file = _candidates_file(folder, list(gold_files.values()))
    candidates = _pool_candidates(candidates_file, golds.values())
    splits = {split: _make_items(gold, gold_files[split], sentences, candidates) for split, gold in golds.items()}
    dropped = sum(len(golds[split]) - len(items) for split, items in splits.items())
    hidden_test = [] if wants_test else sentences.all_uses()
    return SubstitutionData(splits, hidden_test, {"items without a substitute of one word": dropped})


def _make_items(
    gold: Gold, gold_file: Path, sentences: "_SentenceIndex", candidates: dict[str, set[str]]
) -> list[SubstitutionItem]:
    """Join each gold entry that has substitutes with its sentence and with its lemma's candidates."""
    has_unique_ids = len({item_id for _, item_id in gold}) == len(gold)
    items = []
    missing_ids = []
    for (lemma, item_id), substitutes in gold.items():
        use = sentences.find(lemma, item_id)
        if use is None:
            missing_ids.append(item_id)
        elif substitutes:
            unique_id = item_id if has_unique_ids else f"{lemma} {item_id}"
            items.append(SubstitutionItem(unique_id, lemma, use, substitutes, sorted(candidates[lemma])))
    if missing_ids:
        example = min(missing_ids)[:40]
        raise WicexpError(f"{gold_file} has {len(missing_ids):,} ids without a sentence, such as {example}.")
    if not items:
        raise CannotScore(f"{gold_file} has no item with a substitute of one word, and only those are ranked.")
    return items


def _pool_candidates(candidates_file: Path | None, golds: Iterable[Gold]) -> dict[str, set[str]]:
    """Collect each lemma's candidates: the words in the candidates file, and all the lemma's gold substitutes."""
    candidates: dict[str, set[str]] = defaultdict(set)
    if candidates_file:
        for line in read_lines(candidates_file):
            lemma, _, words = line.partition("::")
            candidates[_main_lemma(lemma)].update(word for word in words.split(";") if _is_one_word(word))
    for gold in golds:
        for (lemma, _), substitutes in gold.items():
            candidates[lemma].update(substitutes)
    return candidates


def _gold_files(location: Path, *, wants_test: bool) -> dict[str, Path]:
    """Find each split's gold file. If `location` is a file, use only the gold file with the same stem."""
    named_gold = location.with_suffix(".gold") if location.is_file() else None
    if named_gold and named_gold.is_file():
        is_dev = named_gold.stem.endswith("trial") or not wants_test
        return {"dev" if is_dev else "test": named_gold}
    folder = location if location.is_dir() else location.parent
    files = {}
    if find_file(folder, "*trial.gold"):
        files["dev"] = require_file(folder, "*trial.gold")
    if wants_test and find_file(folder, "*test.gold"):
        files["test"] = require_file(folder, "*test.gold")
    if wants_test and not files and find_file(folder, "*.gold"):
        files["test"] = require_file(folder, "*.gold")
    if not files:
        raise WicexpError(f"{folder} has no file of substitutes, such as lst_test.gold. Give the data set's folder.")
    return files


def _candidates_file(folder: Path, gold_files: list[Path]) -> Path | None:
    """Find the file of candidates, skipping any that is named after another data set's gold file in the folder."""
    own_names = {_base_name(path) for path in gold_files} | {_SEMEVAL_PREFIX}
    other_names = {_base_name(path) for path in folder.rglob("*.gold")} - own_names
    files = [path for path in highest_files(folder, "*.candidates") if _base_name(path) not in other_names]
    return files[0] if files else None


def _base_name(path: Path) -> str:
    return path.name.partition(".")[0]


def _main_lemma(lemma: str) -> str:
    """Drop any second part of speech, so that bar.n.v shares its candidates with bar.n."""
    return ".".join(lemma.strip().split(".")[:2])


def _is_one_word(word: str) -> bool:
    return bool(word) and not re.search("[ -]", word)


def _read_gold(path: Path) -> Gold:
    """Read a gold file, whose lines look like "bright.a 1 :: clever 3;smart 1;"."""
    gold: Gold = {}
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        entry = _GOLD_LINE.fullmatch(line.strip())
        votes = _parse_votes(entry["substitutes"]) if entry else None
        if entry is None or votes is None:
            raise WicexpError(f"{path}, line {number}: expected a line such as: bright.a 1 :: clever 3;smart 1;")
        key = (_main_lemma(entry["lemma"]), entry["id"])
        if key in gold:
            raise WicexpError(f"{path}, line {number}: {entry['lemma'][:40]} {entry['id'][:40]} has come before.")
        gold[key] = votes
    return gold


def _parse_votes(text: str) -> dict[str, int] | None:
    """Parse "clever 3;smart 1;", keeping the single words that got a vote. Any other form of text gives None."""
    votes = {}
    for entry in text.split(";"):
        if not entry.strip():
            continue
        substitute = _SUBSTITUTE.fullmatch(entry)
        if substitute is None:
            return None
        if _is_one_word(substitute["word"]) and int(substitute["votes"]) > 0:
            votes[substitute["word"]] = int(substitute["votes"])
    return votes


class _SentenceIndex:
    """The sentences by their id and lemma, since the ids of some data sets begin anew with each lemma."""

    def __init__(self) -> None:
        self._by_id: dict[str, dict[str, Use]] = defaultdict(dict)

    def add(self, lemma: str, item_id: str, use: Use) -> None:
        self._by_id[item_id][_main_lemma(lemma)] = crop_to_window(use)

    def find(self, lemma: str, item_id: str) -> Use | None:
        """Return an item's use. If only one lemma has the id, `lemma` need not match."""
        by_lemma = self._by_id.get(item_id, {})
        if len(by_lemma) == 1:
            (only_use,) = by_lemma.values()
            return only_use
        return by_lemma.get(lemma)

    def all_uses(self) -> list[Use]:
        return [use for by_lemma in self._by_id.values() for use in by_lemma.values()]


def _read_sentences(folder: Path, gold_files: list[Path]) -> _SentenceIndex:
    """Read the sentence files. If every gold file has a sentence file with the same stem, read only those files."""
    # The XML is read last, so that its cased sentences replace the preprocessed sentences.
    files = [*sorted(folder.rglob("*.preprocessed")), *sorted(folder.rglob("*.xml"))]
    gold_names = {path.stem for path in gold_files}
    # SemEval's sentence files, lst_*, are not split in the same way as SemEval's gold files.
    same_stem_files = [path for path in files if path.stem in gold_names and not path.stem.startswith(_SEMEVAL_PREFIX)]
    if {path.stem for path in same_stem_files} == gold_names:
        files = same_stem_files
    sentences = _SentenceIndex()
    for path in files:
        read_uses = _xml_uses if path.suffix == ".xml" else _preprocessed_uses
        for lemma, item_id, use in read_uses(path):
            sentences.add(lemma, item_id, use)
    return sentences


def _preprocessed_uses(path: Path) -> Iterator[tuple[str, str, Use]]:
    """Yield the lemma, the id and the use on each line of a .preprocessed file."""
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        entry = _PREPROCESSED_LINE.fullmatch(line)
        words = tuple(entry["sentence"].split(" ")) if entry else ()
        if entry is None or int(entry["index"]) >= len(words):
            raise WicexpError(f"{path}, line {number}: expected a lemma, an id, a word's index and a sentence.")
        yield entry["lemma"], entry["id"], Use(words, int(entry["index"]))


def _xml_uses(path: Path) -> Iterator[tuple[str, str, Use]]:
    """Yield each lemma, id and use in SemEval's XML. The XML is malformed, so regular expressions parse it."""
    content = _BROKEN_ENTITY.sub(r"\1;", "\n".join(read_lines(path)))
    for section in content.split('<lexelt item="'):
        lemma, _, _ = section.partition('"')
        for item_id, before, target, after in _CONTEXT.findall(section):
            words_before = html.unescape(before).split()
            words = (*words_before, html.unescape(target).strip(), *html.unescape(after).split())
            yield lemma, item_id, Use(words, len(words_before))
