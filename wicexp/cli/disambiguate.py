"""`wicexp disambiguate`: a word's WordNet senses, or the likeliest for each content word of a file."""

import argparse
import json
import logging
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from wicexp.analysis.disambiguation import Senses
from wicexp.api.model import Model
from wicexp.cli.arguments import (
    count,
    input_file,
    model_files,
    model_parser,
    names_a_file,
    opened_model,
    require_file,
    span,
)
from wicexp.cli.writing import check_csv_name, write_csv
from wicexp.data.content_uses import content_uses
from wicexp.data.paths import Paths
from wicexp.data.text.find_target import uses_at
from wicexp.data.text.languages import ENGLISH, language_code
from wicexp.data.text.marks import without_marks
from wicexp.data.text.uses import Span, Use
from wicexp.data.text.word_search import occurrences
from wicexp.data.wordnet import PARTS_OF_SPEECH, WordNet
from wicexp.errors import WicexpError
from wicexp.io.outputs import check_outputs
from wicexp.io.rows import read_lines
from wicexp.models.language_check import LanguageTally, WordNetLanguageCheck
from wicexp.report import terminal
from wicexp.report.table import one_line

log = logging.getLogger(__name__)

_SENSE_COLUMNS = ["lemma", "part_of_speech", "key", "probability", "definition", "name", "similarity"]
_COLUMNS = ["line", "start", "end", "word", *_SENSE_COLUMNS]
_LINES_AT_ONCE = 500
_INDENT = " " * len("probability  similarity  ")
_CLASS_NAMES = {"noun": "a noun", "verb": "a verb", "adj": "an adjective", "adv": "an adverb", "name": "a name"}


class _Target(NamedTuple):
    """A word to tag: where it stands in the input, how it is written there, and its use."""

    line_number: int
    span: Span
    text: str
    use: Use


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    options = _parser().parse_intermixed_args(arguments)
    path = input_file(options.text) if names_a_file(options.text) else None
    if path:
        require_file(path)
    check_csv_name(options.output)
    WordNetLanguageCheck(language_code(options.language))  # This refuses another language before a model is opened.
    if options.output:
        check_outputs([options.output], inputs=[path, *model_files(options), *_lexicon_folders(options.data_dir)])
    prints_sense_table = not path and not options.output and _names_a_target(options)
    if prints_sense_table:
        _show_senses(opened_model(options), options)
    elif options.json or options.span:
        raise WicexpError(
            "--json and --span are for one word of one sentence, without -o. Otherwise the output is CSV."
        )
    else:
        lines = read_lines(path) if path else iter([options.text])
        write_csv(options.output, _COLUMNS, _tagged_rows(opened_model(options), lines, options))


def _parser() -> argparse.ArgumentParser:
    parser = model_parser("disambiguate", "Give a word's WordNet senses, or tag a file with them.")
    parser.add_argument("text", metavar="TEXT", help="a sentence, or a file with one on each line, or -")
    parser.add_argument("--word", help="the target word, in any of its forms (default: every content word)")
    parser.add_argument(
        "--span", type=span, metavar="START:END", help="the target's character offsets, instead of --word"
    )
    parser.add_argument(
        "--pos", choices=PARTS_OF_SPEECH, help="only senses of this part of speech (default: it is inferred)"
    )
    parser.add_argument(
        "-n",
        "--count",
        type=count,
        help="how many senses to give (default: all for a single target, and 1 when tagging)",
    )
    parser.add_argument("--state", help="the encoder state to use (default: the state of the model's similarity)")
    parser.add_argument("--data-dir", help="where WordNet and SemCor are (default: WICEXP_DATA, or else downloaded)")
    parser.add_argument("--json", action="store_true", help="print one word's senses as JSON")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE.csv", help="the CSV file to write (default: standard output)"
    )
    return parser


def _lexicon_folders(data_dir: str | None) -> list[Path]:
    paths = Paths.from_environment(data_dir)
    roots = [root for root in (paths.data_folder, paths.cache_folder) if root]
    return [root / name for root in roots for name in ("wordnet", "semcor")]


def _names_a_target(options: argparse.Namespace) -> bool:
    """Whether --word, --span or a mark in the sentence singles out one word."""
    if options.word or options.span:
        return True
    return any(not mark.is_style for mark in without_marks(options.text).marks)


def _show_senses(model: Model, options: argparse.Namespace) -> None:
    senses = model.disambiguate(
        options.text,
        word=options.word,
        span=options.span,
        part_of_speech=options.pos,
        state=options.state,
        data_dir=options.data_dir,
    )
    shown_senses = senses[: options.count]
    if options.json:
        if senses.best is None:
            log.warning(_no_sense_notice(senses))
        print(json.dumps([sense._asdict() for sense in shown_senses]))
        return
    if senses.best is None:
        print(f"{_no_sense_notice(senses)}\n")
    print("probability  similarity  sense")
    for sense in shown_senses:
        figures = f"{sense.probability:<11.3f}  {sense.similarity:<10.2f}"
        print(f"{figures}  {one_line(sense.name)}  {one_line(sense.key)}  {sense.part_of_speech}")
        definition = one_line(sense.definition)
        print(textwrap.fill(definition, terminal.WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT))


def _no_sense_notice(senses: Senses) -> str:
    notice = f"No sense in WordNet fits, with a probability of {senses.no_sense_probability:.2f}."
    if senses.word_class:
        notice += f" The word is {_CLASS_NAMES[senses.word_class]} here."
    return notice


def _tagged_rows(model: Model, lines: Iterator[str], options: argparse.Namespace) -> Iterator[list[str | float]]:
    """Yield the rows of the table: each word's likeliest senses, or one row without a sense."""
    languages = LanguageTally(WordNetLanguageCheck(model.language), "The text")
    disambiguator = model.disambiguator(options.state, options.data_dir)
    numbered_lines = iter(tqdm(enumerate(lines, 1), "Tagging", unit=" lines", leave=False, disable=None))
    without_sense: Counter[str] = Counter()
    while batch := list(islice(numbered_lines, _LINES_AT_ONCE)):
        targets = []
        for line_number, line in batch:
            if languages.is_readable(line):
                targets += _find_targets(line, line_number, options.word, disambiguator.wordnet)
        ranked_senses = disambiguator.senses([target.use for target in targets], options.pos)
        for target, senses in zip(targets, ranked_senses, strict=True):
            start, end = target.span
            for cells in _answers(senses)[: options.count or 1]:
                sense_cells = [cells.get(column, "") for column in _SENSE_COLUMNS]
                yield [target.line_number, start, end, target.text, *sense_cells]
            if senses.best is None:
                without_sense[target.text] += 1
    languages.conclude(consequence="They are not tagged.")
    if without_sense:
        listed = ", ".join(repr(text[:40]) for text, _ in without_sense.most_common(5))
        log.warning(
            f"Some words get no sense ({without_sense.total():,} in all), since WordNet has none that fits: {listed}."
        )


def _answers(senses: Senses) -> list[dict[str, str]]:
    """Return the cells of each of a word's rows. If no sense fits, the first row has no key."""
    if not senses:
        return [{}]
    answers = []
    if senses.best is None:
        answers.append({"part_of_speech": senses.word_class or "", "probability": f"{senses.no_sense_probability:.4f}"})
    for sense in senses:
        figures = {"probability": f"{sense.probability:.4f}", "similarity": f"{sense.similarity:.4f}"}
        answers.append(sense._asdict() | figures)
    return answers


def _find_targets(line: str, line_number: int, word: str | None, wordnet: WordNet) -> list[_Target]:
    """Find the forms of `word` in a line, or else its marked words, or else all its content words.

    Only marks such as <t> count here. Bold type in a file is more likely to be left over from a web page.
    """
    unmarked = without_marks(line, f"line {line_number}")
    marked_spans = [mark.span for mark in unmarked.marks if mark.is_target]
    if word:
        spans_and_uses = _uses_with_spans(unmarked.text, occurrences(unmarked.text, word, ENGLISH))
    elif marked_spans:
        spans_and_uses = _uses_with_spans(unmarked.text, marked_spans)
    else:
        spans_and_uses = content_uses(unmarked.text, wordnet)
    targets = []
    for span_without_marks, use in spans_and_uses:
        start, end = unmarked.in_original(span_without_marks)
        targets.append(_Target(line_number, (start, end), line[start:end], use))
    return targets


def _uses_with_spans(text: str, spans: list[Span]) -> list[tuple[Span, Use]]:
    return list(zip(spans, uses_at(text, spans), strict=True))
