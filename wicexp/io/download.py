"""Fetch a file once, and keep it only if its checksum is right."""

import hashlib
from pathlib import Path

from tqdm import tqdm

from wicexp.errors import WicexpError
from wicexp.io.files import atomic_file

TIMEOUT = 5
"""Seconds of silence from the server before giving up."""


class Unreachable(WicexpError):
    """The download failed, for a reason that has to do with the network or the server."""


def fetch(name: str, url: str, path: Path, checksum: str, offline: bool) -> Path:
    """`path`, downloaded first if it is missing."""
    try:
        if not path.is_file():
            if offline:
                raise Unreachable("this run is offline")
            download(url, path, **{"md5" if len(checksum) == 32 else "sha256": checksum})
    except Unreachable as error:
        raise Unreachable(
            f"{name} is not on this machine, and {error}. Download {url} and save it as {path}."
        ) from error
    return path


def download(url: str, path: Path, sha256: str = "", md5: str = "") -> None:
    """The checksum is SHA-256, or MD5 where that is what the data's keepers give."""
    import requests

    digest = hashlib.md5(usedforsecurity=False) if md5 else hashlib.sha256()
    with atomic_file(path) as file:
        try:
            with requests.get(url, stream=True, timeout=TIMEOUT, headers={"User-Agent": "wicexp"}) as response:
                if not response.ok:
                    raise Unreachable(f"{url} answered {response.status_code} {response.reason}")
                size = int(response.headers.get("Content-Length", 0)) or None
                with tqdm(total=size, desc=f"Downloading {path.name}", unit="B", unit_scale=True, disable=None) as bar:
                    for chunk in response.iter_content(1 << 16):
                        file.write(chunk)
                        digest.update(chunk)
                        bar.update(len(chunk))
        except requests.Timeout as error:
            raise Unreachable(f"{url} was silent for {TIMEOUT} seconds") from error
        except requests.RequestException as error:
            raise Unreachable(f"{url} could not be reached") from error
        if digest.hexdigest() != (md5 or sha256):
            raise Unreachable(f"{url} gave a file with the wrong checksum")
