"""`wicexp change`: rank words by how far their use differs between two corpora."""

from pathlib import Path

from wicexp.change_page import write_page
from wicexp.commands.arguments import count, input_file, model_parser, opened_model, write_csv
from wicexp.errors import WicexpError
from wicexp.io.rows import read_lines
from wicexp.io.terminal import harmless
from wicexp.report.table import aligned, one_line

_SHOWN = 40


def main(arguments: list[str]) -> None:
    parser = model_parser("change", "Rank words by how far their use differs between two corpora.", is_optional=True)
    parser.add_argument("old", metavar="OLD_CORPUS", help="a file, a folder or a glob, in any corpus format")
    parser.add_argument("new", metavar="NEW_CORPUS")
    parser.add_argument("--words", nargs="+", default=[], help="default: the 100 commonest content words")
    parser.add_argument("--words-file", type=input_file, metavar="FILE", help="a word on each line")
    parser.add_argument("--uses", type=count, default=150, help="how many to sample in each corpus (default: 150)")
    parser.add_argument("--state", help="default: that of the model's similarity")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, default=Path("change"), metavar="FOLDER", help="default: change")
    options = parser.parse_intermixed_args(arguments)
    output = options.output
    page = output if output.suffix.lower() in (".html", ".htm") else output / "change.html"
    if page.parent.is_file():
        raise WicexpError(f"{page.parent} is a file. Give a folder for the page and the table.")
    if any(page.parent.resolve() == Path(corpus).resolve() for corpus in (options.old, options.new)):
        raise WicexpError(f"{page.parent} is one of the corpora. Give another folder for the page and the table.")
    words = [*options.words, *(filter(str.strip, read_lines(options.words_file)) if options.words_file else ())]
    wanted = words if words or options.words_file else None
    changes = opened_model(options).change(options.old, options.new, wanted, options.uses, options.state, options.seed)
    if not changes[0].senses:
        raise WicexpError("None of the words is common enough in both corpora.")
    rows = [change.row() for change in changes]
    write_csv(table := page.with_suffix(".csv"), list(rows[0]), [list(row.values()) for row in rows])
    write_page(page, changes, options.old, options.new)
    shown = [
        [one_line(c.word), f"{c.change:.3f}", f"{c.p_value:.3f}", f"{c.old_uses:,}", f"{c.new_uses:,}"]
        for c in changes[:_SHOWN]
        if c.senses
    ]
    print(aligned([["word", "change", "corrected p", "old uses", "new uses"], *shown]))
    print(harmless(f"\nThe page is {page}, and the table {table}"))
