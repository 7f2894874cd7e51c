"""`wicexp disambiguate`: a word's WordNet senses, or the likeliest for each content word of a file."""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from wicexp.commands.arguments import check_files, count, input_file, model_parser, opened_model, span, write_csv
from wicexp.disambiguation import Disambiguator
from wicexp.errors import WicexpError
from wicexp.io.rows import read_lines
from wicexp.lexicon.wordnet import PARTS_OF_SPEECH
from wicexp.report.table import aligned, one_line
from wicexp.text.content_words import is_content_word
from wicexp.text.focus import occurrences, use_at, windowed
from wicexp.text.tokenizer import Tokenizer
from wicexp.text.uses import Span, Use, Words

log = logging.getLogger(__name__)

_COLUMNS = ["line", "start", "end", "word", "lemma", "part_of_speech", "key", "probability", "definition"]
_LINES_AT_ONCE, _WORDS_READ_WHOLE = 500, 200


def main(arguments: list[str]) -> None:
    parser = model_parser("disambiguate", "Give a word's WordNet senses, or tag a file with them.", is_optional=True)
    parser.add_argument("text", metavar="TEXT", help="a sentence, or a file with one on each line, or -")
    parser.add_argument("--word", help="the focus word, in any of its forms (default: every content word)")
    parser.add_argument("--span", type=span, metavar="START:END", help="or its characters in the sentence")
    parser.add_argument("--pos", choices=PARTS_OF_SPEECH, help="only senses of this part of speech")
    parser.add_argument("-n", "--count", type=count, help="senses for each word (default: all of one word, or else 1)")
    parser.add_argument("--state", help="default: that of the model's similarity")
    parser.add_argument("--data-dir", help="where WordNet and SemCor are (default: WICEXP_DATA, or else downloaded)")
    parser.add_argument("--json", action="store_true", help="print one word's senses as JSON")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.csv", help="default: stdout")
    options = parser.parse_intermixed_args(arguments)
    text = options.text
    is_file = text == "-" or os.path.exists(input_file(text)) or (" " not in text and Path(text).suffix != "")  # noqa: PTH110
    if is_file:
        check_files(input_file(text), options.output)
    is_one_word = not (is_file or options.output) and (options.word or options.span or "<t>" in text)
    if not is_one_word and (options.json or options.span):
        raise WicexpError(
            "--json and --span are for one word of one sentence, without -o. Otherwise the output is CSV."
        )
    model = opened_model(options)
    if not is_one_word:
        lines = read_lines(input_file(text)) if is_file else iter([text])
        disambiguator = model.disambiguator(options.state, options.data_dir)
        write_csv(
            options.output, _COLUMNS, _tagged(disambiguator, lines, options.word, options.pos, options.count or 1)
        )
        return
    senses = model.disambiguate(text, options.word, options.span, options.pos, options.state, options.data_dir)
    if options.json:
        print(json.dumps([sense._asdict() for sense in senses[: options.count]]))
    else:
        rows = [[f"{s.probability:.3f}", s.key, s.part_of_speech, one_line(s.definition)] for s in senses]
        print(aligned([["probability", "key", "as", "definition"], *rows[: options.count]], left=4))


def _tagged(
    disambiguator: Disambiguator, lines: Iterator[str], word: str | None, part_of_speech: str | None, most: int
) -> Iterator[list[str | float]]:
    numbered, lacking = (
        iter(tqdm(enumerate(lines, 1), "Tagging", unit=" lines", leave=False, disable=None)),
        Counter[str](),
    )
    while some := list(islice(numbered, _LINES_AT_ONCE)):
        found = [(number, line, *item) for number, line in some for item in _uses(line, word)]
        answers = disambiguator.senses([use for *_, use in found], part_of_speech)
        for (number, line, (start, end), _), senses in zip(found, answers, strict=True):
            place: list[str | float] = [number, start, end, line[start:end]]
            for sense in senses[:most]:
                yield [
                    *place,
                    sense.lemma,
                    sense.part_of_speech,
                    sense.key,
                    f"{sense.probability:.4f}",
                    sense.definition,
                ]
            if not senses:
                lacking[line[start:end]] += 1
                yield place + [""] * 5
    if lacking:
        named = ", ".join(repr(text[:40]) for text, _ in lacking.most_common(5))
        log.warning(f"{lacking.total():,} words get no sense, since WordNet lacks them: {named}.")


def _uses(line: str, word: str | None) -> list[tuple[Span, Use]]:
    if word:
        return [(found, use_at(line, found)) for found in occurrences(line, word)]
    words = Words.of(line, Tokenizer(lowercase=False).tokenize(line))
    uses = (Use(words, at) for at, text in enumerate(words) if is_content_word(text))
    return [(words.spans[use.focus], use if len(words) <= _WORDS_READ_WHOLE else windowed(use)) for use in uses]
