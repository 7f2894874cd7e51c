"""Recognise the models that were trained to read a sentence in which the target word is marked.

XL-LEXEME (Cassotti et al. 2023) and XL-DURel (Yadav and Schlechtweg 2025) are sentence transformers. They get the
sentence with <t> before the target word and </t> after it, and their vector for the whole input stands for the word.
"""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from wicexp.errors import WicexpError
from wicexp.models.hf.loading import HubOptions, optional_file

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

log = logging.getLogger(__name__)

OPENING_MARK = "<t>"
CLOSING_MARK = "</t>"
_KNOWN_NAME = re.compile(r"xl[-_]?(lexeme|durel)", re.IGNORECASE)
_DEFAULT_MAX_LENGTH = 128
_POOLING_FILE = "1_Pooling/config.json"
_POOLING_BY_KEY: dict[str, Literal["mean", "cls"]] = {
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_cls_token": "cls",
}


@dataclass(frozen=True)
class Marking:
    """How a model reads a marked sentence. The fields are the stored keys of the entry `marking` in config.json."""

    max_length: int
    """The most subwords in an input, with the marks and the model's own start and end tokens."""
    pooling: Literal["mean", "cls"]
    """Whether the vector is the mean over the last layer, or the last layer at the first token."""


def find_marking(name: str, hub_options: HubOptions, tokenizer: "PreTrainedTokenizerBase") -> Marking | None:
    """Return how the model reads marked sentences, or None if it was not trained to.

    Such a model has one of the two known names. Or it is a sentence transformer, whose name includes a known one, or
    whose tokeniser has the marks as added tokens.
    """
    short_name = Path(name).name
    has_mark_tokens = {OPENING_MARK, CLOSING_MARK} <= tokenizer.get_added_vocab().keys()
    may_read_marks = has_mark_tokens or _KNOWN_NAME.search(short_name)
    if not may_read_marks:
        return None
    pooling_settings = _read_settings(name, _POOLING_FILE, hub_options)
    is_sentence_transformer = bool(pooling_settings)
    if not is_sentence_transformer and not _KNOWN_NAME.fullmatch(short_name):
        return None
    log.info(f"{name} is read with the target word between {OPENING_MARK} and {CLOSING_MARK}, in the state marked.")
    length_settings = _read_settings(name, "sentence_bert_config.json", hub_options)
    max_length = length_settings.get("max_seq_length") or _DEFAULT_MAX_LENGTH
    return Marking(max_length, _pooling(name, pooling_settings))


def _pooling(name: str, settings: dict[str, Any]) -> Literal["mean", "cls"]:
    """Read the pooling from sentence-transformers' settings, which have either one name or a flag for each mode."""
    if "pooling_mode" in settings:
        modes = [settings["pooling_mode"]]
    else:
        flags = [key for key, is_on in settings.items() if key.startswith("pooling_mode_") and is_on]
        modes = [_POOLING_BY_KEY.get(flag, flag) for flag in flags]
    if modes in ([], ["mean"]):
        return "mean"
    if modes == ["cls"]:
        return "cls"
    raise WicexpError(f"{name} pools its subwords by {modes}. wicexp supports only the mean and the first token.")


def _read_settings(name: str, file: str, hub_options: HubOptions) -> dict[str, Any]:
    path = optional_file(name, file, hub_options)
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (ValueError, TypeError) as error:
        raise WicexpError(f"{path} is damaged. Download or copy the model again.") from error
