"""Ways to run wicexp, and text to run it on."""

import csv
import io
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import torch
from hydra.core.hydra_config import HydraConfig
from safetensors.torch import load_file

import wicexp
from wicexp.cli.main import main
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
INPUTS = ROOT / "tests" / "inputs"
TRAIN = [sys.executable, str(ROOT / "train.py")]
QUIET = ["logger=none", "report=false"]
ON_SAMPLE = ["task=sample_pairs", *QUIET]
TINY = [
    "data=text",
    "data.min_count=1",
    "data.batch_size=8",
    "model.width=64",
    "model.cells=128",
    "model.negatives=40",
    "task=none",
    *QUIET,
    "trainer.accelerator=cpu",
]
SENTENCES = [line.split("\t")[3] for line in (SAMPLE_PAIRS / "train.data.txt").read_text().splitlines()]
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "[", "]", "the", "bank", "fell", *ascii_lowercase]
PIECES += [f"##{letter}" for letter in ascii_lowercase]


class Result(NamedTuple):
    code: int
    out: str
    err: str


def story(seed, sentences=40):
    return " ".join(random.Random(seed).choices(SENTENCES, k=sentences)) + "\n"


def run(*arguments):
    """A command in this process."""
    out = io.StringIO()
    err = io.StringIO()
    code = 0
    argv = sys.argv
    try:
        with redirect_stdout(out), redirect_stderr(err):
            main(list(map(str, arguments)))
    except SystemExit as error:
        code = error.code or 0
    finally:
        sys.argv = argv
        # Hydra would keep the config of `--cfg`, and with it a cluster's multirun mode, for the next command.
        HydraConfig.instance().cfg = None
    return Result(code, out.getvalue(), err.getvalue())


def refusal(*arguments):
    """The one message of a command that must fail."""
    result = run(*arguments)
    assert result.code == 1, result
    assert result.err.count("Error") == 1, result
    assert not result.out, result
    return result.err.partition("Error: ")[2]


@contextmanager
def started(command, **environment):
    """A process in a group of its own, none of which outlives the block."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), env=os.environ | environment, process_group=0, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def ended(process):
    out, err = process.communicate(timeout=240)
    return Result(process.returncode, out, err)


def spawn(command, code=0, **environment):
    with started(command, **environment) as process:
        result = ended(process)
    assert result.code == code, result.err
    assert "Traceback" not in result.err, result.err
    return result


def wait_for(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None, ended(process)
        assert time.monotonic() < deadline
        time.sleep(0.005)


def prepared(*overrides):
    return wicexp.prepare(*overrides)


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())["results"]


def controls(folder):
    return json.loads(Path(folder, "results.json").read_text()).get("controls", [])


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def column(folder, name):
    return [float(row[name]) for row in table(Path(folder, "metrics.csv")) if row[name]]


def succeed(*arguments):
    result = run(*arguments)
    assert result.code == 0, result.err
    return result


def perplexity(folder):
    return results(folder)[0]["metrics"]["valid/pseudo_perplexity"]


def weights(folder):
    return load_file(Path(folder, "model", "model.safetensors"))


def same_weights(first, second):
    first = weights(first)
    second = weights(second)
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


@contextmanager
def serving(handler):
    """Run an HTTP server on loopback, and give its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
