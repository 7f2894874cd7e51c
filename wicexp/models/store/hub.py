"""Model folders on the Hugging Face Hub: download one into the cache, and upload one."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from wicexp.data.paths import Paths
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_folder
from wicexp.models.hf.loading import explain_hub_error, is_hub_offline, summary_of_error
from wicexp.models.store.model_card import CARD, is_unedited
from wicexp.models.weights import CONFIG, FILES_KEY

log = logging.getLogger(__name__)

_OPTIONAL_FILES = ("similarity.json", "training.json", "classifier.json", "classifier.safetensors")
"""The files of a model folder that its config.json does not list."""


def download_model_folder(name: str, paths: Paths) -> Path | None:
    """Return a local copy of the model folder USER/NAME or USER/NAME@REVISION, or None if that is not wicexp's.

    A model that cannot be reached also gives None. Opening it as a transformer then explains the fault.
    """
    from huggingface_hub import hf_hub_download, snapshot_download

    repository, _, revision = name.partition("@")
    is_offline = is_hub_offline(is_run_offline=paths.offline)
    try:
        config = Path(hf_hub_download(repository, CONFIG, revision=revision or None, local_files_only=is_offline))
    except Exception:
        return None
    if not _is_wicexp_config(config):
        return None

    commit = config.parent.name  # The hub's cache keeps files in snapshots/COMMIT/.
    folder = paths.cache_folder / "hub" / repository.replace("/", "--") / commit
    if folder.exists():
        return folder
    if is_offline:
        raise WicexpError(f"hf:{name} is not in the cache, and this run is offline. Run this once with a network.")
    log.info(f"Downloading {repository} from Hugging Face. It is kept for later runs.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():  # Another job may have downloaded it meanwhile.
                with atomic_folder(folder) as draft:
                    snapshot_download(repository, revision=commit, local_dir=draft)
    except WicexpError:
        raise
    except Exception as error:
        cause = explain_hub_error(error, repository, commit, is_local_only=False)
        raise WicexpError(f"Cannot download hf:{name}: {cause}") from error
    return folder


def upload_model_folder(folder: Path, repository: str, *, is_public: bool) -> str:
    """Replace the model in a repository by this folder, in one commit, and return the repository's address.

    The repository is created if it is new. Other files in it stay, and so does a model card that has been edited.
    """
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    if is_hub_offline(is_run_offline=False):
        raise WicexpError("Cannot upload while WICEXP_OFFLINE or HF_HUB_OFFLINE is set.")
    api = HfApi()
    new_files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    with _explaining_errors(repository):
        address = api.create_repo(repository, private=not is_public, exist_ok=True)
        _require_visibility(repository, is_public=is_public)
        present_files = set(api.list_repo_files(repository))
        earlier_files = _files_of_earlier_model(repository, present_files)
        foreign_files = (present_files & new_files.keys()) - earlier_files - {CARD}
        if foreign_files:
            raise WicexpError(
                f"{repository} has a file {min(foreign_files)} that wicexp did not write. Give another name."
            )
        if CARD in present_files and not is_unedited(_download(repository, CARD).read_text("utf-8", "replace")):
            log.info(f"The {CARD} in {repository} has been written or edited by hand, so it stays as it is.")
            del new_files[CARD]

        additions = [CommitOperationAdd(name, path) for name, path in sorted(new_files.items())]
        deletions = [CommitOperationDelete(name) for name in sorted(earlier_files - new_files.keys())]
        api.create_commit(repository, [*additions, *deletions], commit_message="Upload a wicexp model")
    return str(address)


def _require_visibility(repository: str, *, is_public: bool) -> None:
    """Refuse to publish by accident. Creating a repository leaves the visibility of an existing one unchanged."""
    from huggingface_hub import HfApi

    is_private_now = HfApi().repo_info(repository).private
    if not is_public and not is_private_now:
        raise WicexpError(f"{repository} is public. To publish the model there, add --public, or private=False.")
    if is_public and is_private_now:
        log.warning(f"{repository} exists already and stays private. Change that in its settings on the Hub.")


def _files_of_earlier_model(repository: str, present_files: set[str]) -> set[str]:
    """Return the files of the wicexp model that the repository holds now, if it holds one."""
    if CONFIG not in present_files:
        return set()
    config = _download(repository, CONFIG)
    if not _is_wicexp_config(config):
        return set()
    listed_files = json.loads(config.read_bytes()).get(FILES_KEY, {})
    return present_files & {CONFIG, *listed_files, *_OPTIONAL_FILES}


def _download(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def _is_wicexp_config(path: Path) -> bool:
    try:
        config = json.loads(path.read_bytes())
    except ValueError:
        return False
    return isinstance(config, dict) and "format" in config and "encoder" in config


@contextmanager
def _explaining_errors(repository: str) -> Iterator[None]:
    """Turn any failure of an upload into one message. The hub's client raises the errors of several libraries."""
    try:
        yield
    except WicexpError:
        raise
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403):
            cause = "the hub refuses it. Log in with a token that may write there: hf auth login"
        else:
            cause = summary_of_error(error)
        raise WicexpError(f"Cannot upload to {repository}: {cause}") from error
