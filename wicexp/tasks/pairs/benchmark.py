"""Find the labelled pairs that a run is scored on."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from wicexp.config import Places, TaskConfig
from wicexp.errors import WicexpError
from wicexp.io.download import Unreachable, download
from wicexp.tasks.pairs.mcl_wic import read_mcl_wic
from wicexp.tasks.pairs.user_splits import read_own_pairs
from wicexp.text.uses import Split, read_wic

log = logging.getLogger(__name__)

WIC_URL = "https://pilehvar.github.io/wic/package/WiC_dataset.zip"
WIC_SHA256 = "f1a2fb67d903c5b9b1180f1035d4228f7c0254e8f5f868d556235457046bd4b2"
SAMPLE_PAIRS = Path(__file__).parents[2] / "data" / "sample_pairs"
_ZIP = "WiC_dataset.zip"


@dataclass(frozen=True)
class Benchmark:
    name: str
    splits: dict[str, Split]
    folds: list[int] | None = field(default=None, repr=False)
    """Each training pair's fold, where dev is train again and must be cross-validated."""
    is_for_tuning: bool = field(default=False, repr=False)
    """An encoder that was tuned on train has seen all its folds, so nothing is cross-validated."""


def load_benchmark(task: TaskConfig, places: Places, fits: bool = True, is_for_tuning: bool = False) -> Benchmark:
    if task.name == "pairs":
        return Benchmark("pairs", *read_own_pairs(task, fits, is_for_tuning), is_for_tuning)
    if task.name == "mcl_wic":
        name, (path, splits) = task.name, read_mcl_wic(task, places)
    else:
        name, path = ("sample_pairs", SAMPLE_PAIRS) if task.name == "sample_pairs" else _wic_or_sample(task, places)
        splits = read_wic(path, ["train", "dev", "test"] if task.test else ["train", "dev"])
    if task.test and not ("test" in splits and splits["test"].labels):
        log.warning(f"{path} has no labelled test split, so only dev is scored.")
    return Benchmark(name, splits, None, is_for_tuning)


def _wic_or_sample(task: TaskConfig, places: Places) -> tuple[str, Path]:
    if task.path:
        return "wic", Path(task.path).expanduser()
    folder, cached = places.data_folder, places.cache_folder / "wic" / _ZIP
    own = [folder / name for name in ("wic", f"wic/{_ZIP}", "WiC_dataset", _ZIP)] if folder else []
    for path in [*own, cached]:
        if path.is_file() or any(path.rglob("*.data.txt")):
            return "wic", path
    try:
        if places.offline:
            raise Unreachable("this run is offline")
        download(task.url or WIC_URL, cached, WIC_SHA256)
    except Unreachable as error:
        cause = f"WiC is not on this machine, and {error}."
        remedy = f"Download {WIC_URL} and save it as {cached}, or unpack it into wic/ inside data_dir (WICEXP_DATA)."
        if task.name == "wic":
            raise WicexpError(f"{cause} {remedy}") from error
        log.info(f"{cause} Scoring the built-in, model-labelled sample instead.\nFor WiC itself: {remedy}")
        return "sample_pairs", SAMPLE_PAIRS
    return "wic", cached
