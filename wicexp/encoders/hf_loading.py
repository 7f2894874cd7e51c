"""Open a Hugging Face model and its tokeniser. No code from the model's repository is run."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from wicexp.errors import WicexpError
from wicexp.paths import Paths

log = logging.getLogger(__name__)

_WEIGHTS = "model.safetensors"
_NOT_READ = ("pooler.", "decoder.")


def load_pretrained(
    name: str, revision: str | None, offline: bool, dtype: torch.dtype
) -> tuple[Any, Any, dict[str, Any]]:
    """From a local folder, or by name from the hub or its cache. Also gives the options that find it again."""
    try:
        import huggingface_hub
        import transformers
    except ImportError as error:
        raise WicexpError(
            'Hugging Face encoders and the ready-made model need the hf extra. In a clone: pip install ".[hf]"'
        ) from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {}
    try:
        if not Path(name).is_dir():
            is_pinned = bool(re.fullmatch("[0-9a-f]{40}", revision or "")) and _is_cached(name, revision)
            options["local_files_only"] = is_pinned or offline or Paths.from_environment().offline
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
        cause = str(error).strip() or repr(error)
        if type(error).__name__ == "LocalEntryNotFoundError" or (
            options.get("local_files_only") and isinstance(error, OSError)
        ):
            fault = "this run is offline" if options["local_files_only"] else "the hub cannot be reached or refuses it"
            cause = f"it is not in the cache, and {fault}. Run this once with a network, or give a model's folder."
        raise WicexpError(f"Cannot open the Hugging Face model {name}: {cause.splitlines()[0]}") from error
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith(_NOT_READ)):
        raise WicexpError(f"{name} lacks weights that its network needs, such as {missing[0]}.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise WicexpError(f"{name} has no tokeniser's files. Save the tokeniser there too.")
    return network, tokenizer, options


def _is_cached(name: str, revision: str | None) -> bool:
    from huggingface_hub import try_to_load_from_cache

    files = ("config.json", "tokenizer.json", _WEIGHTS)
    return all(isinstance(try_to_load_from_cache(name, file, revision=revision), str) for file in files)


def _announce(name: str, revision: str) -> None:
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    if try_to_load_from_cache(name, _WEIGHTS, revision=revision) is None:
        with suppress(errors.HfHubHTTPError):  # Its weights are in other files.
            size = get_hf_file_metadata(hf_hub_url(name, _WEIGHTS, revision=revision)).size or 0
            log.info(f"Downloading {name} from Hugging Face ({size / 1e6:,.0f} MB). It is kept for later runs.")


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
