"""Open a Hugging Face model and its tokeniser. No code from the model's repository is run."""

import json
import logging
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from wicexp.data.paths import Paths
from wicexp.errors import WicexpError

log = logging.getLogger(__name__)

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
"""A model has one of these. An index lists the shards of a large one."""
_NOT_READ = ("pooler.", "decoder.")


def load_pretrained(
    name: str, revision: str | None, *, offline: bool, dtype: torch.dtype
) -> tuple[Any, Any, dict[str, Any]]:
    """From a local folder, or by name from the hub or its cache. Also gives the options that find it again."""
    try:
        import huggingface_hub
        import transformers
    except ImportError as error:
        raise WicexpError(
            'Hugging Face encoders and the default model need the hf extra. In a clone: pip install ".[hf]"'
        ) from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if sys.stderr.isatty():  # That has also turned off the bars of downloads, which can take minutes.
        huggingface_hub.utils.enable_progress_bars()
    options: dict[str, Any] = {}
    try:
        if not Path(name).is_dir():
            is_pinned = bool(re.fullmatch("[0-9a-f]{40}", revision or "")) and _is_cached(name, revision)
            options["local_files_only"] = is_pinned or _is_offline(is_run_offline=offline)
            path = huggingface_hub.hf_hub_download(name, "config.json", revision=revision, **options)
            options["revision"] = Path(path).parent.name  # The commit, whatever branch or tag was asked for.
            if not (options["local_files_only"] or _is_cached(name, options["revision"])):
                _announce(name, options["revision"])
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False, **options)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
        has_encoder = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        network, loading = (
            transformers.AutoModelForTextEncoding if has_encoder else transformers.AutoModel
        ).from_pretrained(name, dtype=dtype, trust_remote_code=False, output_loading_info=True, **options)
    except Exception as error:
        cause = _cause(error, name, revision, is_local_only=options.get("local_files_only", False))
        raise WicexpError(f"Cannot open the Hugging Face model {name}: {cause}") from error
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith(_NOT_READ)):
        raise WicexpError(f"{name} lacks weights that its network needs, such as {missing[0]}.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise WicexpError(f"{name} has no tokeniser's files. Save the tokeniser there too.")
    return network, tokenizer, options


def card_languages(name: str, revision: str | None, *, is_offline: bool) -> list[str] | None:
    """The languages that the model's card lists. None for a multilingual model, and where no card says."""
    from huggingface_hub import hf_hub_download, metadata_load

    try:
        card = Path(name, "README.md")
        if revision:
            card = Path(
                hf_hub_download(
                    name, card.name, revision=revision, local_files_only=_is_offline(is_run_offline=is_offline)
                )
            )
        listed = (metadata_load(card) or {}).get("language") or []
    except Exception:  # A model works without its card, whatever keeps that from being read.
        return None
    codes = [str(code).lower().partition("-")[0] for code in (listed if isinstance(listed, list) else [listed])]
    return codes if codes and all(len(code) == 2 for code in codes) else None


def _is_offline(*, is_run_offline: bool) -> bool:
    from huggingface_hub import constants

    return is_run_offline or Paths.from_environment().offline or constants.HF_HUB_OFFLINE


def _cause(error: BaseException, name: str, revision: str | None, *, is_local_only: bool) -> str:
    """The first line of the hub's errors has only a status code, and transformers wraps them in its own."""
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
    if isinstance(error, errors.LocalEntryNotFoundError) or (is_local_only and isinstance(error, OSError)):
        fault = "this run is offline" if is_local_only else "the hub cannot be reached or refuses it"
        return f"it is not in the cache, and {fault}. Run this once with a network, or give a model's folder."
    return (str(error).strip() or repr(error)).splitlines()[0]


def _is_cached(name: str, revision: str | None) -> bool:
    from huggingface_hub import try_to_load_from_cache

    def has(file: str) -> bool:
        return isinstance(try_to_load_from_cache(name, file, revision=revision), str)

    return has("config.json") and has("tokenizer.json") and _has_cached_weights(name, revision)


def _has_cached_weights(name: str, revision: str | None) -> bool:
    """An index counts only with all its shards, since a download may have been stopped."""
    from huggingface_hub import try_to_load_from_cache

    for file in _WEIGHTS:
        path = try_to_load_from_cache(name, file, revision=revision)
        if isinstance(path, str):
            shards = json.loads(Path(path).read_bytes())["weight_map"].values() if file.endswith(".json") else []
            return all(Path(path).with_name(shard).exists() for shard in shards)
    return False


def _announce(name: str, revision: str) -> None:
    """Say that weights are about to be downloaded, with their size if they are in one file."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    if _has_cached_weights(name, revision):
        return
    size = ""
    with suppress(Exception):  # A notice must never fail a load.
        metadata = get_hf_file_metadata(hf_hub_url(name, _WEIGHTS[0], revision=revision))
        size = f" ({metadata.size / 1e6:,.0f} MB)"
    log.info(f"Downloading {name} from Hugging Face{size}. It is kept for later runs.")


def load_masked_model(name: str, options: dict[str, Any]) -> Any | None:
    """The same model with its head for masked words, if it has one."""
    from transformers import AutoModelForMaskedLM

    try:
        network, loading = AutoModelForMaskedLM.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **options
        )
    except ValueError:
        return None
    return None if loading["missing_keys"] else network.eval()
