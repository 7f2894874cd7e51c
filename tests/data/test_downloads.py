"""Downloads from a server on loopback."""

import hashlib
import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from support.made_up import Oracle, write
from support.made_up_pairs import pairs
from support.running import QUIET, serving

import wicexp
from wicexp.config.build import build_task
from wicexp.data import semcor, wordnet
from wicexp.data.datasets import Download
from wicexp.data.paths import Paths
from wicexp.errors import WicexpError
from wicexp.io import download

ONLINE = Paths(None, "cache", offline=False)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves the folder `served`. Gives its address, the requests, and the waits between tries."""
    Path("served").mkdir()
    Path("served/sign-in").write_text("<!DOCTYPE html><p>Please sign in")
    requests = []
    waits = []
    monkeypatch.setattr(download.time, "sleep", waits.append)

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if self.path == "/busy" and len(requests) == 1:
                self.send_response(429)
                self.send_header("Retry-After", "45")
                self.end_headers()
            else:
                super().do_GET()

        def log_message(self, *arguments):
            pass

    with serving(partial(Handler, directory=tmp_path / "served")) as address:
        yield address, requests, waits


def test_the_lexicons_and_dwug_have_https_and_a_checksum():
    downloads = [
        wordnet.DOWNLOAD,
        wordnet.MIRROR,
        semcor.SEMCOR,
        semcor.MIRROR,
        *build_task({"name": "dwug"}).downloads,
    ]
    assert all(item.url.startswith("https://") and len(item.sha256) in (32, 64) for item in downloads)


@pytest.mark.parametrize("name", ["weights.hdf5", "options.json", "data.zip", "dev.tsv"])
def test_a_web_page_is_never_kept_as_a_file_that_has_no_checksum(server, name):
    with pytest.raises(WicexpError, match="such as a web page"):
        download.fetch("It", f"{server[0]}/sign-in", Path("cache", name), "", offline=False)
    assert not list(Path("cache").iterdir())


def test_a_web_page_that_is_in_the_cache_already_is_replaced(server):
    write("cache/data.zip", ["<html>Moved"])
    Path("served/data.zip").write_bytes(b"PK archive")
    path = download.fetch("It", f"{server[0]}/data.zip", Path("cache/data.zip"), "", offline=False)
    assert path.read_bytes() == b"PK archive"


def test_a_busy_server_is_waited_for(server):
    url, requests, waits = server
    Path("served/busy").write_text("data")
    assert download.fetch("It", f"{url}/busy", Path("file"), "", offline=False).read_text() == "data"
    assert (requests, waits) == (["/busy"] * 2, [45])


def test_a_bad_certificate_is_named(server):
    url, _, _ = server
    with pytest.raises(WicexpError, match="certificate"):
        download.fetch("It", f"{url.replace('http', 'https')}/busy", Path("other"), "", offline=False)


def test_wordnet_and_semcor_come_from_their_second_address_when_the_first_has_moved(server, made_up, monkeypatch):
    url, requests, _ = server
    offline = Paths(str(made_up), None, offline=True)
    expected = semcor.load_tagged(offline, wordnet.open_wordnet(offline))
    with_quotes = re.sub(r"=([^ >]+)", r'="\1"', (made_up / "semcor/brown1/tagfiles/br-a01").read_text())
    write("semcor/brown1/tagfiles/br-a01.xml", [with_quotes])
    monkeypatch.setattr(wordnet, "_DEBIAN_FOLDER", Path("nowhere"))
    moved = Download(f"{url}/sign-in", "0" * 64)

    def mirror_of(folder):
        archive = Path(shutil.make_archive(f"served/{folder.name}", "zip", folder))
        return Download(f"{url}/{archive.name}", hashlib.md5(archive.read_bytes()).hexdigest())

    monkeypatch.setattr(wordnet, "DOWNLOAD", moved)
    monkeypatch.setattr(wordnet, "MIRROR", mirror_of(made_up / "wordnet"))
    monkeypatch.setattr(semcor, "SEMCOR", moved)
    monkeypatch.setattr(semcor, "MIRROR", mirror_of(Path("semcor")))
    for _ in range(2):
        assert semcor.load_tagged(ONLINE, wordnet.open_wordnet(ONLINE)) == expected
    assert requests.count("/semcor.zip") == 1
    assert requests.count("/sign-in") == 6


def test_an_altered_copy_under_semcors_own_name_is_refused(made_up):
    shutil.make_archive("data/semcor/semcor3.0", "gztar", made_up / "semcor")
    with pytest.raises(WicexpError, match=r"does not hold the tags of SemCor 3\.0"):
        semcor.load_tagged(Paths("data", None, offline=True), wordnet.load_wordnet(made_up))


def xl_wic_lines(seed, count):
    return [
        (f"{word}\tN\t{a.index(word)}\t{a.index(word) + 4}\t{b.index(word)}\t{b.index(word) + 4}\t{a}\t{b}", label)
        for word, a, b, label in pairs(seed, count)
    ]


def test_xl_wics_whole_package_is_downloaded_and_scored_on_test(server):
    write("package/wic_english/train_en.txt", [f"{line}\t{label}" for line, label in xl_wic_lines(0, 20)])
    for seed, folder in enumerate(["xlwic_wn/estonian_et", "xlwic_wn/danish_da", "xlwic_wikt/german_de"], 1):
        start = f"package/{folder}/{folder[-2:]}"
        write(f"{start}_valid.txt", [f"{line}\t{label}" for line, label in xl_wic_lines(seed, 8)])
        write(f"{start}_test_data.txt", [line for line, _ in xl_wic_lines(10 + seed, 12)])
        write(f"{start}_test_gold.txt", [label for _, label in xl_wic_lines(10 + seed, 12)])
    shutil.make_archive("served/xlwic_datasets", "zip", ".", "package")
    assert build_task({"name": "xl_wic"}).downloads[0].name == "xlwic_datasets.zip"
    settings = [
        f"task.url={server[0]}/xlwic_datasets.zip",
        "offline=false",
        "cache_dir=cache",
        "similarity=cosine",
        *QUIET,
    ]
    for language, title, count in (("all", "XL-WiC (da, et)", 24), ("de", "XL-WiC (de)", 12)):
        results = wicexp.evaluate(Oracle(), "xl_wic", f"task.language={language}", *settings)
        assert title in str(results)
        row = results.rows()[0]
        assert (row["test/n"], row["test/accuracy"]) == (count, 1)
