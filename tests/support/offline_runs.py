"""Read back what W&B wrote offline: a log in LevelDB's framing, of protobuf records."""

import json
import struct
from dataclasses import dataclass, field
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record

BLOCK = 32768
HEADER = 7


@dataclass
class OfflineRun:
    folder: Path
    info: object = None
    config: dict = field(default_factory=dict)
    summary: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    artifacts: list = field(default_factory=list)

    def table(self, name):
        (path,) = (self.folder / "files").rglob(f"{name}_[0-9]*.table.json")
        content = json.loads(path.read_text())
        return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]

    @property
    def logged(self):
        return {key.partition("\0")[0] for row in [self.summary, *self.history] for key in row}


def offline_runs(folder):
    return [_read(path) for path in sorted(Path(folder).rglob("offline-run-*/*.wandb"))]


def _read(path):
    run = OfflineRun(path.parent)
    for record in _records(path.read_bytes()):
        kind = record.WhichOneof("record_type")
        if kind == "run":
            run.info = record.run
        elif kind in ("config", "summary"):
            getattr(run, kind).update(_values(getattr(record, kind).update))
        elif kind == "history":
            run.history.append(_values(record.history.item))
        elif kind == "artifact":
            run.artifacts.append(record.artifact)
    return run


def _values(items):
    return {item.key or "\0".join(item.nested_key): json.loads(item.value_json) for item in items}


def _records(content):
    at = HEADER
    pieces = b""
    while at + HEADER <= len(content):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
            continue
        _, size, kind = struct.unpack_from("<IHB", content, at)
        pieces += content[at + HEADER : at + HEADER + size]
        at += HEADER + size
        if kind in (1, 4):  # A whole record, or the last piece of one.
            yield Record.FromString(pieces)
            pieces = b""
