"""Open a Hugging Face model and its tokeniser. No code from the model's repository is run.

transformers and huggingface_hub are slow to import, so they are imported only where they are used.
"""

import json
import logging
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import torch

from wicexp.data.paths import Paths
from wicexp.errors import WicexpError

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

log = logging.getLogger(__name__)

_SINGLE_WEIGHTS_FILE = "model.safetensors"
_WEIGHTS_FILES = (
    _SINGLE_WEIGHTS_FILE,
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
"""A model has one of these files. An index file lists the shards of a large model."""
_UNUSED_WEIGHT_PREFIXES = ("pooler.", "decoder.")
_COMMIT = re.compile("[0-9a-f]{40}")


class HubOptions(TypedDict, total=False):
    """The arguments of `from_pretrained` that find the same model again. A local folder needs none."""

    local_files_only: bool
    revision: str


class PretrainedModel(NamedTuple):
    """What `load_pretrained` opened."""

    network: "PreTrainedModel"
    tokenizer: "PreTrainedTokenizerBase"
    hub_options: HubOptions


def load_pretrained(name: str, revision: str | None, *, offline: bool, dtype: torch.dtype) -> PretrainedModel:
    """Open a model without its head, from a local folder, or by name from the hub or its cache."""
    _set_up_libraries()
    import transformers

    hub_options = HubOptions()
    try:
        if not Path(name).is_dir():
            is_commit_hash = bool(_COMMIT.fullmatch(revision or ""))
            is_pinned_and_cached = is_commit_hash and _is_cached(name, revision)
            hub_options["local_files_only"] = is_pinned_and_cached or is_hub_offline(is_run_offline=offline)
            hub_options["revision"] = _find_commit(name, revision, is_local_only=hub_options["local_files_only"])
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False, **hub_options)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **hub_options)
        has_text_encoder = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        auto_class = transformers.AutoModelForTextEncoding if has_text_encoder else transformers.AutoModel
        network, loading_info = auto_class.from_pretrained(
            name, dtype=dtype, trust_remote_code=False, output_loading_info=True, **hub_options
        )
    except Exception as error:
        cause = explain_hub_error(error, name, revision, is_local_only=hub_options.get("local_files_only", False))
        raise WicexpError(f"Cannot open the Hugging Face model {name}: {cause}") from error

    missing = sorted(key for key in loading_info["missing_keys"] if not key.startswith(_UNUSED_WEIGHT_PREFIXES))
    if missing:
        raise WicexpError(f"{name} lacks weights that its network needs, such as {missing[0]}.")
    # If the tokeniser's files are missing, transformers silently builds a tokeniser with only special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise WicexpError(f"{name} has no tokeniser's files. Save the tokeniser there too.")
    return PretrainedModel(network, tokenizer, hub_options)


def load_masked_model(name: str, hub_options: HubOptions) -> "PreTrainedModel | None":
    """Open a model with its head for masked words. Return None if it has no such head."""
    from transformers import AutoModelForMaskedLM

    try:
        network, loading_info = AutoModelForMaskedLM.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **hub_options
        )
    except ValueError:
        return None
    return None if loading_info["missing_keys"] else network.eval()


def optional_file(name: str, file: str, hub_options: HubOptions) -> Path | None:
    """Return the path of a file of a local or a hub model, or None if the model has no such file."""
    from huggingface_hub import errors, hf_hub_download

    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).is_file() else None
    try:
        return Path(hf_hub_download(name, file, **hub_options))
    except errors.EntryNotFoundError:
        return None


def card_languages(name: str, revision: str | None, *, is_offline: bool) -> list[str] | None:
    """Return the languages that the model's card lists. Return None for a multilingual model, or if no card says."""
    from huggingface_hub import hf_hub_download, metadata_load

    try:
        if revision:
            is_local_only = is_hub_offline(is_run_offline=is_offline)
            card = Path(hf_hub_download(name, "README.md", revision=revision, local_files_only=is_local_only))
        else:
            card = Path(name, "README.md")
        metadata = metadata_load(card) or {}
        listed = metadata.get("language") or []
    except Exception:  # The card is optional, so no failure to read it may stop the model from loading.
        return None
    if not isinstance(listed, list):
        listed = [listed]
    codes = [str(tag).lower().partition("-")[0] for tag in listed]  # "en-US" becomes "en".
    # A tag that is not a two-letter code, such as "multilingual", means that the list is incomplete.
    return codes if codes and all(len(code) == 2 for code in codes) else None


def _set_up_libraries() -> None:
    """Quieten transformers and huggingface_hub."""
    import huggingface_hub
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # disable_progress_bar() also hides the download bars. Restore them, since a download can take minutes.
    if sys.stderr.isatty():
        huggingface_hub.utils.enable_progress_bars()


def _find_commit(name: str, revision: str | None, *, is_local_only: bool) -> str:
    """Resolve a branch or a tag to a commit hash. If the weights are not cached, log that a download follows."""
    from huggingface_hub import hf_hub_download

    config_path = hf_hub_download(name, "config.json", revision=revision, local_files_only=is_local_only)
    commit = Path(config_path).parent.name  # The hub's cache keeps files in snapshots/COMMIT/.
    if not is_local_only and not _has_cached_weights(name, commit):
        _announce_download(name, commit)
    return commit


def _announce_download(name: str, commit: str) -> None:
    """Say that weights are about to be downloaded, with their size if they are in one file."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    size = ""
    with suppress(Exception):  # A notice must never fail a load.
        metadata = get_hf_file_metadata(hf_hub_url(name, _SINGLE_WEIGHTS_FILE, revision=commit))
        size = f" ({metadata.size / 1e6:,.0f} MB)"
    log.info(f"Downloading {name} from Hugging Face{size}. It is kept for later runs.")


def is_hub_offline(*, is_run_offline: bool) -> bool:
    """Return whether the run's setting, WICEXP_OFFLINE or HF_HUB_OFFLINE forbids requests to the hub."""
    from huggingface_hub import constants

    return is_run_offline or Paths.from_environment().offline or constants.HF_HUB_OFFLINE


def explain_hub_error(error: BaseException, name: str, revision: str | None, *, is_local_only: bool) -> str:
    """Explain why a model did not open.

    The hub's own messages begin with only a status code, and transformers wraps its errors, so search the causes.
    """
    from huggingface_hub import errors

    inner: BaseException | None = error
    while inner:
        if isinstance(inner, errors.GatedRepoError):
            return f"it is gated. Accept its terms at https://huggingface.co/{name}, and log in with: hf auth login"
        if isinstance(inner, errors.RepositoryNotFoundError):
            return "the hub has no such model. Check its name or, if it is private, log in with: hf auth login"
        if isinstance(inner, errors.RevisionNotFoundError):
            return f"it has no revision {revision}."
        if isinstance(inner, errors.RemoteEntryNotFoundError) and inner is error:
            return "it has no config.json, so it is no model for transformers."
        inner = inner.__cause__
    is_missing_offline = is_local_only and isinstance(error, OSError)
    if is_missing_offline or isinstance(error, errors.LocalEntryNotFoundError):
        fault = "this run is offline" if is_local_only else "the hub cannot be reached or refuses it"
        return f"it is not in the cache, and {fault}. Run this once with a network, or give a model's folder."
    return summary_of_error(error)


def summary_of_error(error: BaseException) -> str:
    """Return the first line of an error's message, or the error's repr if it has no message."""
    message = str(error).strip() or repr(error)
    return message.splitlines()[0]


def _is_cached(name: str, revision: str | None) -> bool:
    has_config_and_tokenizer = all(_cached_file(name, file, revision) for file in ("config.json", "tokenizer.json"))
    return has_config_and_tokenizer and _has_cached_weights(name, revision)


def _has_cached_weights(name: str, revision: str | None) -> bool:
    """Say whether the weights are in the cache. A sharded model needs every shard, as a download can fail."""
    for file in _WEIGHTS_FILES:
        path = _cached_file(name, file, revision)
        if path is None:
            continue
        if path.suffix != ".json":
            return True
        shards = json.loads(path.read_bytes())["weight_map"].values()
        return all(path.with_name(shard).exists() for shard in shards)
    return False


def _cached_file(name: str, file: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(name, file, revision=revision)
    return Path(path) if isinstance(path, str) else None
