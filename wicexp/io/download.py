"""Fetch a file once, and keep it only while its checksum is right."""

import logging
import sys
from pathlib import Path

from wicexp.errors import WicexpError

log = logging.getLogger(__name__)

TIMEOUT = 30
"""Seconds of silence from the server before a try is given up."""
RETRIES = 2
_TO_CONNECT = 5


class Unreachable(WicexpError):
    """The download failed, for a reason that has to do with the network or the server."""


def fetch(name: str, url: str, path: Path, checksum: str, offline: bool) -> Path:
    """`path`, downloaded first if it is missing or damaged. The checksum is empty where none is published."""
    import pooch

    kind = "md5" if len(checksum) == 32 else "sha256"
    is_there = path.is_file()
    try:
        if not (is_there and (not checksum or pooch.file_hash(path, kind) == checksum)):
            if offline:
                raise Unreachable("this run is offline")
            log.info(f"Downloading {name} from {url}")
            download(url, path, **{kind: checksum})
    except Unreachable as error:
        fault = "is damaged" if is_there else "is not on this machine"
        raise Unreachable(f"{name} {fault}, and {error}. Download {url} and save it as {path}.") from error
    return path


def download(url: str, path: Path, sha256: str = "", md5: str = "") -> None:
    """The checksum is SHA-256, or MD5 where that is what the data's keepers give."""
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    known = {path.name: f"md5:{md5}" if md5 else sha256 or None}
    store = pooch.create(path.parent, "", registry=known, urls={path.name: url}, retry_if_failed=RETRIES)
    options = {"timeout": (min(_TO_CONNECT, TIMEOUT), TIMEOUT), "headers": {"User-Agent": "wicexp"}}
    try:
        store.fetch(path.name, downloader=pooch.HTTPDownloader(sys.stderr.isatty(), 1 << 16, **options))
    except requests.HTTPError as error:
        raise Unreachable(f"{url} answered {getattr(error.response, 'status_code', error)}") from error
    except requests.ReadTimeout as error:
        raise Unreachable(f"{url} was silent for {TIMEOUT} seconds") from error
    except requests.RequestException as error:
        raise Unreachable(f"{url} could not be reached") from error
    except ValueError as error:
        raise Unreachable(f"{url} gave a file with the wrong checksum") from error
    except OSError as error:
        raise WicexpError(f"Cannot write {path}: {error.strerror or error}.") from error
