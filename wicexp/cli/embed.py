"""`wicexp embed`: the word vectors of each line of a file."""

import json
import logging
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from wicexp.api.model import TooLong
from wicexp.cli.arguments import input_file, model_files, model_parser, opened_model, require_file
from wicexp.cli.writing import whole_outputs
from wicexp.io.outputs import check_outputs
from wicexp.io.rows import read_lines
from wicexp.models.language_check import LanguageTally

log = logging.getLogger(__name__)

_LINES_AT_ONCE, _CHARACTERS_AT_ONCE = 512, 100_000


def main(arguments: list[str]) -> None:
    parser = model_parser("embed", "Write an array for each line, arr_0, arr_1, ..., with a row for each of its words.")
    parser.add_argument(
        "sentences", type=input_file, metavar="SENTENCES", help="a text file, one sentence a line, or -"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.npz")
    parser.add_argument(
        "--state", help="hidden, predictor, layer0, layer1, ..., layers or mix (default: the model's own)"
    )
    parser.add_argument(
        "--tokens", type=Path, metavar="FILE.jsonl", help="also write each line's words and their spans"
    )
    options = parser.parse_intermixed_args(arguments)
    require_file(options.sentences)
    check_outputs([options.output, options.tokens], [options.sentences, *model_files(options)])
    model, lines, done = opened_model(options), read_lines(options.sentences), 0
    state = options.state or model.state_for_vectors()
    languages = LanguageTally(model.language_check, str(options.sentences))
    outputs = [options.output, options.tokens] if options.tokens else [options.output]
    with whole_outputs(*outputs) as files, zipfile.ZipFile(files[0], "w") as archive:
        tokens = files[1] if options.tokens else None
        while some := list(_some(lines)):
            languages.add(some)
            try:
                arrays = model.embed(some, state, check_language=False)
            except TooLong as error:
                raise TooLong(0, f"{options.sentences}, line {done + error.number + 1}") from error
            for line, vectors in zip(some, arrays, strict=True):
                with archive.open(f"arr_{done}.npy", "w", force_zip64=vectors.nbytes > 1 << 30) as member:
                    np.lib.format.write_array(member, vectors, allow_pickle=False)
                if tokens:
                    tokens.write(json.dumps([token._asdict() for token in model.tokenize(line)]).encode() + b"\n")
                done += 1
        languages.conclude("Their vectors mean little.")
    log.info(f"Saved the {state} vectors of {done:,} lines in {options.output}")


def _some(lines: Iterator[str]) -> Iterator[str]:
    characters = 0
    for line in islice(lines, _LINES_AT_ONCE):
        yield line
        if (characters := characters + len(line)) > _CHARACTERS_AT_ONCE:
            return
