"""Download files into a cache, and verify them by checksum or, if there is none, by their first bytes."""

import logging
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from wicexp.errors import WicexpError

if TYPE_CHECKING:
    import requests

log = logging.getLogger(__name__)

TIMEOUT = 30
"""Seconds of silence from the server before a try is given up."""
RETRIES = 2
LONGEST_WAIT = 120
"""Seconds that a busy server may ask us to wait before the next try."""
_CONNECT_TIMEOUT = 5
_MD5_LENGTH = 32
_BYTES_INSPECTED = 1024
_FIRST_BYTES = {".zip": b"PK", ".gz": b"\x1f\x8b", ".hdf5": b"\x89HDF", ".json": b"{"}


class Unreachable(WicexpError):
    """The download failed, for a reason that has to do with the network or the server."""


class NoNetwork(Unreachable):
    """No server answered at all, or the run is offline."""


def fetch(name: str, url: str, path: Path, checksum: str, *, offline: bool) -> Path:
    """Return `path`, after downloading it if it is missing or damaged.

    `checksum` is a SHA-256, an MD5 if the publisher gives only that, or empty if no checksum is published.
    """
    had_file = path.is_file()
    try:
        if not is_intact(path, checksum):
            if offline:
                raise NoNetwork("this run is offline")
            log.info(f"Downloading {name} from {url}")
            download(url, path, checksum)
    except Unreachable as error:
        fault = "is damaged" if had_file else "is not on this machine"
        raise type(error)(f"{name} {fault}, and {error}. Download {url} and save it as {path}.") from error
    return path


def is_intact(path: Path, checksum: str) -> bool:
    """Check that the file exists and has this checksum. Without a checksum, check that its first bytes fit its type."""
    import pooch

    if not path.is_file():
        return False
    if checksum:
        algorithm = "md5" if len(checksum) == _MD5_LENGTH else "sha256"
        return bool(pooch.file_hash(path, algorithm) == checksum)
    with path.open("rb") as file:
        start = file.read(_BYTES_INSPECTED).lstrip()
    is_web_page = start.lower().startswith((b"<!doctype html", b"<html"))
    expected_start = _FIRST_BYTES.get(path.suffix, b"")
    return bool(start) and not is_web_page and start.startswith(expected_start)


def download(url: str, path: Path, checksum: str) -> None:
    """Download a file, with retries. It appears at `path` only once it is intact."""
    import requests

    attempts = 1 + RETRIES
    for attempt in range(1, attempts + 1):
        try:
            _download_once(url, path, checksum)
            return
        except (requests.RequestException, Unreachable) as error:
            default_wait = attempt
            wait = _requested_wait(error) or default_wait
            if attempt == attempts or wait > LONGEST_WAIT:
                raise _explain_failure(error, url) from error
            if wait > default_wait:
                log.info(f"The server is busy, and asks for a wait of {wait:.0f} seconds.")
            time.sleep(wait)
        except OSError as error:
            raise WicexpError(f"Cannot write {path}: {error.strerror or error}.") from error


def _download_once(url: str, path: Path, checksum: str) -> None:
    """Download into a temporary folder, and move the file to `path` if it is intact."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(),
        chunk_size=1 << 16,
        timeout=(min(_CONNECT_TIMEOUT, TIMEOUT), TIMEOUT),
        headers={"User-Agent": "wicexp"},
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".download-") as folder:
        draft = Path(folder, path.name)
        downloader(url, str(draft), pooch=None)
        if not is_intact(draft, checksum):
            fault = "a file with the wrong checksum" if checksum else "something else, such as a web page"
            raise Unreachable(f"{url} gave {fault}")
        draft.replace(path)


def _requested_wait(error: Exception) -> float | None:
    """Return the seconds in the response's Retry-After header, or None if there is no valid header."""
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    response: requests.Response | None = getattr(error, "response", None)
    if response is None or "Retry-After" not in response.headers:
        return None
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(response.headers["Retry-After"])
    return None


def _explain_failure(error: Exception, url: str) -> Unreachable:
    """Convert an error from `requests` into an error with a plain message."""
    from requests import exceptions

    if isinstance(error, Unreachable):
        return Unreachable(str(error))
    if isinstance(error, exceptions.HTTPError):
        return Unreachable(f"{url} answered {getattr(error.response, 'status_code', error)}")
    if isinstance(error, exceptions.ReadTimeout):
        return Unreachable(f"{url} was silent for {TIMEOUT} seconds")
    if isinstance(error, exceptions.SSLError):
        return Unreachable(f"{url} has a certificate that this machine does not accept, or does not speak TLS")
    if isinstance(error, exceptions.ProxyError):
        return NoNetwork(f"{url} could not be reached through the proxy that is set in the environment")
    if isinstance(error, exceptions.ConnectionError):
        return NoNetwork(f"{url} could not be reached")
    return Unreachable(f"the download of {url} broke off")
