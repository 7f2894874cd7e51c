"""Read the uses and the senses of SemEval-2010 task 14, of SemEval-2013 task 13, or of a user's table."""

from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from wicexp.data.datasets import require_file
from wicexp.data.index.occurrence import Occurrence
from wicexp.data.index.terms import term_spans
from wicexp.data.text.find_target import locate
from wicexp.data.text.languages import ENGLISH
from wicexp.data.text.targets import require_on_word
from wicexp.data.text.uses import Span
from wicexp.data.text.word_search import occurrences
from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, Columns, opened, read_lines, read_table, tab_rows

_COLUMNS = Columns(required=("word", "sense", "sentence"), optional=("start", "end"))
_SEMEVAL_2013_COLUMN = "gold_sense_ids"


class LabelledUse(NamedTuple):
    """A use with the sense that people gave it."""

    use: Occurrence
    sense: str


class Word(NamedTuple):
    """A word whose uses are clustered together. Its name is unique, and may have a part of speech, as in access.n."""

    name: str
    lemma: str


LabelledUses = dict[Word, list[LabelledUse]]


def read_labelled_uses(location: Path, language: str) -> tuple[LabelledUses, dict[str, int]]:
    """Read a folder in the layout of SemEval-2010, or a table. Also return what was left out, by the reason."""
    if location.is_dir() and any(location.rglob("*.[nv].xml")):
        return _read_semeval_2010(location), {}
    path = require_file(location, "*.?sv|*.xlsx|*.jsonl")
    with opened(path) as content:
        is_semeval_2013 = _SEMEVAL_2013_COLUMN in content.start.partition("\n")[0]
    return _read_semeval_2013(path) if is_semeval_2013 else (_read_table(path, language), {})


def _read_semeval_2010(folder: Path) -> LabelledUses:
    """Read each use with the sentences around it. The files mark only its sentence, so the word is looked for there."""
    sense_by_id = {}
    for line in read_lines(require_file(folder, "all.key")):
        if line.strip():
            _, use_id, sense, *_ = line.split()
            sense_by_id[use_id] = sense
    uses: LabelledUses = defaultdict(list)
    for path in sorted(folder.rglob("*.[nv].xml"), key=lambda path: path.name):
        word = Word(name=path.stem, lemma=path.stem.rpartition(".")[0])
        try:
            instances = etree.parse(path).getroot()
        except etree.XMLSyntaxError as error:
            raise WicexpError(f"{path} is not well-formed XML ({error.msg}).") from error
        for instance in instances:
            target = instance.find("TargetSentence")
            if target is not None and str(instance.tag) in sense_by_id:
                use = _use_in_passage(word.lemma, instance.text or "", target.text or "", target.tail or "")
                uses[word].append(LabelledUse(use, sense_by_id[str(instance.tag)]))
    return uses


def _use_in_passage(lemma: str, before: str, sentence: str, after: str) -> Occurrence:
    """Take the first form of the lemma in the sentence. If none is recognised, take the word that is most like it."""
    sentence = " ".join(sentence.split())
    spans = occurrences(sentence, lemma, ENGLISH) or [_most_similar_word(sentence, lemma)]
    before = " ".join([*before.split(), ""])
    start, end = spans[0]
    return Occurrence(" ".join([before + sentence, *after.split()]), (len(before) + start, len(before) + end))


def _most_similar_word(sentence: str, lemma: str) -> Span:
    def likeness(span: Span) -> float:
        start, end = span
        return SequenceMatcher(None, sentence[start:end].lower(), lemma).ratio()

    return max(term_spans(sentence), key=likeness, default=(0, len(sentence)))


def _read_semeval_2013(path: Path) -> tuple[LabelledUses, dict[str, int]]:
    """Read the table of uhh-lt/context-eval. Only the uses to which people gave a single sense are kept."""
    uses: LabelledUses = defaultdict(list)
    mixed_count = 0
    with opened(path) as content:
        for row in tab_rows(content, path):
            senses = row.cells[_SEMEVAL_2013_COLUMN].split(",")
            if len(senses) > 1:
                mixed_count += 1
                continue
            start, end = map(int, row.cells["target_position"].split(","))
            word = Word(name=f"{row.cells['target']}.{row.cells['target_pos']}", lemma=row.cells["target"])
            sense, _, _rating = senses[0].partition("/")
            uses[word].append(LabelledUse(Occurrence(row.cells["context"], (start, end)), sense))
    return uses, {"uses with several senses": mixed_count}


def _read_table(path: Path, language: str) -> LabelledUses:
    uses: LabelledUses = defaultdict(list)
    bad_rows = BadRows(path)
    for row in read_table(path, _COLUMNS):
        lemma = row.cells.get("word", "").strip()
        sense = row.cells.get("sense", "").strip()
        offsets = [row.cells.get(name, "").strip() for name in ("start", "end")]
        if row.fault or not (lemma and sense):
            bad_rows.add(row, row.fault or "it needs a word and a sense")
        elif any(offsets) and not all(offset.isdecimal() for offset in offsets):
            bad_rows.add(row, "start and end must both be whole numbers")
        else:
            span = (int(offsets[0]), int(offsets[1])) if any(offsets) else None
            try:
                target = locate(row.cells["sentence"], lemma, span, language=language)
                require_on_word([target])
            except WicexpError as error:
                bad_rows.add(row, str(error))
            else:
                uses[Word(lemma, lemma)].append(LabelledUse(Occurrence(target.sentence, target.span), sense))
    bad_rows.refuse()
    return uses
