"""`wicexp embed`: the word vectors of each line of a file."""

import argparse
import json
import logging
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from wicexp.api.model import Model
from wicexp.api.sentences import SentenceTooLong
from wicexp.cli.arguments import input_file, model_files, model_parser, opened_model, require_file
from wicexp.cli.writing import open_atomic_outputs
from wicexp.data.text.languages import SAMPLE_SIZE
from wicexp.io.outputs import check_outputs
from wicexp.io.rows import read_lines
from wicexp.models.encoder import Vectors
from wicexp.models.language_check import READY_MULTILINGUAL, LanguageTally

log = logging.getLogger(__name__)

_LINES_AT_ONCE = 512
_CHARACTERS_AT_ONCE = 100_000
_ZIP64_BYTES = 1 << 30
"""An array this large may not fit a plain zip entry."""


def main(arguments: list[str]) -> None:
    """Run the command with the arguments that follow its name."""
    options = _parser().parse_intermixed_args(arguments)
    require_file(options.sentences)
    check_outputs([options.output, options.tokens], inputs=[options.sentences, *model_files(options)])
    # The file's first lines choose between the default model's networks, so that all its vectors can be compared.
    lines = read_lines(options.sentences)
    first_lines = list(islice(lines, SAMPLE_SIZE))
    model = opened_model(options).for_texts(first_lines, str(options.sentences))
    state = options.state or model.state_for_vectors()

    outputs = [options.output, options.tokens] if options.tokens else [options.output]
    line_count = 0
    # An npz file is a zip of npy files. Writing them one by one keeps the memory constant, which np.savez would not.
    with open_atomic_outputs(*outputs) as files, zipfile.ZipFile(files[0], "w") as archive:
        for line, vectors in _embed_lines(model, chain(first_lines, lines), options.sentences, state):
            with archive.open(f"arr_{line_count}.npy", "w", force_zip64=vectors.nbytes > _ZIP64_BYTES) as member:
                np.lib.format.write_array(member, vectors, allow_pickle=False)
            if options.tokens:
                tokens = [token._asdict() for token in model.tokenize(line)]
                files[1].write(json.dumps(tokens).encode() + b"\n")
            line_count += 1
    log.info(f"Saved the {state} vectors of {line_count:,} lines in {options.output}")


def _parser() -> argparse.ArgumentParser:
    parser = model_parser("embed", "Write an array for each line, arr_0, arr_1, ..., with a row for each of its words.")
    parser.add_argument(
        "sentences", type=input_file, metavar="SENTENCES", help="a text file, one sentence a line, or -"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.npz")
    parser.add_argument(
        "--state",
        help="hidden, predictor, layer0, layer1, ..., layers or mix (default: the state of the model's similarity)",
    )
    parser.add_argument(
        "--tokens", type=Path, metavar="FILE.jsonl", help="also write each line's words and their spans"
    )
    return parser


def _embed_lines(model: Model, lines: Iterator[str], path: Path, state: str) -> Iterator[tuple[str, Vectors]]:
    languages = LanguageTally(model.language_check, str(path))
    first_line_number = 1
    while batch := _next_batch(lines):
        languages.add(batch)
        try:
            arrays = model.embed(batch, state, check_language=False)
        except SentenceTooLong as error:
            raise SentenceTooLong(error.index, f"{path}, line {first_line_number + error.index}") from error
        yield from zip(batch, arrays, strict=True)
        first_line_number += len(batch)
    languages.conclude(consequence=f"Their vectors mean little. The model {READY_MULTILINGUAL} reads many languages.")


def _next_batch(lines: Iterator[str]) -> list[str]:
    batch = []
    characters = 0
    for line in islice(lines, _LINES_AT_ONCE):
        batch.append(line)
        characters += len(line)
        if characters > _CHARACTERS_AT_ONCE:
            break
    return batch
