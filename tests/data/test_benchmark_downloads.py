"""Downloading WiC, MCL-WiC and Penn Treebank into the cache."""

import hashlib
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from support.running import serving
from support.wic_files import NAMES, load

from wicexp.data.corpus import ptb
from wicexp.data.paths import Paths
from wicexp.errors import WicexpError
from wicexp.io import download
from wicexp.runs.jobs import train_config
from wicexp.tasks.pairs.benchmark import SAMPLE_PAIRS, read_wic


def checksum(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves wic.zip on loopback. Gives its address, the list of requests, and a setting with its checksum."""
    archive = Path(shutil.make_archive("served/wic", "zip", SAMPLE_PAIRS))
    monkeypatch.setattr(download.time, "sleep", lambda seconds: None)  # The waits between tries.
    requests = []
    release = threading.Event()
    downloads = f"task.downloads=[{{url: WiC_dataset.zip, sha256: '{checksum(archive)}'}}]"
    Path("served/other.zip").write_bytes(archive.read_bytes()[:-1])

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if self.path == "/silent":
                release.wait()
            else:
                super().do_GET()

        def log_message(self, *arguments):
            pass

    with serving(partial(Handler, directory=tmp_path / "served")) as address:
        yield address, requests, downloads
        release.set()


def test_wic_is_downloaded_once(server):
    url, requests, downloads = server
    for _ in range(2):
        benchmark = load("offline=false", f"task.url={url}/wic.zip", downloads)
        assert benchmark.name == "wic"
        assert benchmark.splits == read_wic(SAMPLE_PAIRS, NAMES)
    assert requests == ["/wic.zip"]


@pytest.mark.parametrize(("name", "cause"), [("other.zip", "checksum"), ("absent", "404"), ("silent", "silent")])
def test_failed_download_keeps_nothing_and_is_no_reason_to_score_the_sample(server, monkeypatch, name, cause):
    if name == "silent":
        monkeypatch.setattr(download, "TIMEOUT", 0.1)
    url, _, downloads = server
    with pytest.raises(WicexpError, match=f"{cause}.*save it as cache/wic/WiC_dataset.zip"):
        load("offline=false", f"task.url={url}/{name}", downloads)
    assert not list(Path("cache/wic").iterdir())


def test_offline_run_asks_no_server(server):
    url, requests, _ = server
    assert load(f"task.url={url}/wic.zip").name == "sample_pairs"
    assert requests == []


def test_real_wic_has_its_checksum_and_reads_the_same_zipped(real_data):
    archive = real_data / "wic" / "WiC_dataset.zip"
    assert checksum(archive) == train_config(["task=wic"]).tasks[0].downloads[0].sha256
    splits = read_wic(archive, NAMES)
    assert [len(split.pairs) for split in splits.values()] == [5428, 638, 1400]
    assert splits == read_wic(real_data / "wic", NAMES)


def test_ptb_and_mcl_wic_are_downloaded_into_the_cache(real_data, monkeypatch):
    shutil.copytree(real_data / "ptb", "served")
    with zipfile.ZipFile("served/data.zip", "w") as archive:
        for path in (real_data / "mcl_wic").rglob("*.en-en.*"):
            archive.write(path, f"MCL-WiC/{path.relative_to(real_data / 'mcl_wic')}")
    data = f"{{url: data.zip, sha256: '{checksum('served/data.zip')}'}}"
    absent_gold = "{url: gold.zip, sha256: a, only_for_test: true}"
    monkeypatch.setattr(download.time, "sleep", lambda seconds: None)
    with serving(partial(SimpleHTTPRequestHandler, directory="served")) as address:
        url = f"{address}/"
        monkeypatch.setattr(ptb, "URL", url)
        splits = load(
            "task=mcl_wic", "offline=false", f"task.downloads=[{data},{absent_gold}]", f"task.url={url}"
        ).splits
        path = ptb.find_file("valid", None, Paths(None, "cache", offline=False))
    assert {name: len(split.labels) for name, split in splits.items()} == {"train": 8000, "dev": 1000}
    assert path.read_bytes() == Path("served/ptb.valid.txt").read_bytes()
