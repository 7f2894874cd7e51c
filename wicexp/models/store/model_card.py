"""The README.md that describes a model folder on the Hugging Face Hub."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

import yaml
from torch import nn

from wicexp.models.custom.storage import ENTRY_KEY
from wicexp.models.encoder import Encoder
from wicexp.results.provenance import Provenance
from wicexp.results.records import TITLES
from wicexp.similarity.fitted import Similarity

CARD = "README.md"
_SEAL = "<!-- wicexp replaces this card on the next upload, unless it has been edited. {digest} -->\n"
_MARKDOWN_CHARACTERS = re.compile(r"([\\`*_\[\]<>|&#~$])")


def model_card(
    repository: str,
    config: Mapping[str, Any],
    encoder: Encoder,
    similarity: Similarity | None,
    training: Provenance | None,
) -> str:
    """Write the card of a model folder whose config.json has the content `config`."""
    base_config = config.get("base", config)  # A sense-tuned model wraps a base encoder.
    sections = [
        _front_matter(base_config, encoder),
        f"# {_as_text(repository)}",
        "This is a model of word meaning in context. It opens with the Python package wicexp, and holds no code.",
        _usage(repository, user_model=base_config.get(ENTRY_KEY)),
        _description(base_config, encoder, similarity),
    ]
    if training:
        sections.append(_training(training))
    body = "\n\n".join(sections) + "\n\n"
    return body + _seal(body)


def is_unedited(card: str) -> bool:
    """Return whether a card is still as `model_card` wrote it."""
    body = "".join(card.splitlines(keepends=True)[:-1])
    return card == body + _seal(body)


def _seal(body: str) -> str:
    return _SEAL.format(digest=hashlib.sha256(body.encode()).hexdigest()[:16])


def _front_matter(base_config: Mapping[str, Any], encoder: Encoder) -> str:
    """Return the YAML by which the Hub files the model."""
    metadata: dict[str, object] = {"library_name": "wicexp", "pipeline_tag": "feature-extraction"}
    if encoder.languages:
        metadata["language"] = list(encoder.languages)
    if base_config.get("revision"):  # Only an encoder that comes from the Hub has a revision.
        metadata["base_model"] = base_config["name"]
    metadata["tags"] = ["word-in-context", "lexical-semantics"]
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False)}---"


def _usage(repository: str, user_model: Mapping[str, Any] | None) -> str:
    config_dir = ', config_dir="FOLDER"' if user_model else ""
    lines = [
        "```python",
        "import wicexp",
        "",
        f'model = wicexp.load("hf:{repository}"{config_dir})',
        'model.compare("He sat on the bank of the river.", "The bank raised its rates.", word="bank")',
        "```",
    ]
    if user_model:
        file = _as_text(f"model/{user_model['name']}.yaml")
        lines += ["", f"The network's code is not here. Get it from the author: FOLDER must hold it, and {file}."]
    return "\n".join(lines)


def _description(base_config: Mapping[str, Any], encoder: Encoder, similarity: Similarity | None) -> str:
    rows = {"Kind of encoder": str(base_config["encoder"])}
    network = getattr(encoder, "network", None)
    if isinstance(network, nn.Module):
        rows["Parameters in its network"] = f"{sum(weights.numel() for weights in network.parameters()):,}"
    rows |= {
        "Languages": ", ".join(encoder.languages) if encoder.languages else "not recorded",
        "States": ", ".join(f"{state} ({width} wide)" for state, width in encoder.state_widths.items()),
        "Similarity": f"{similarity.kind} on {similarity.state}" if similarity else "none, so it gives a raw cosine",
    }
    if similarity and similarity.fitted_on:
        is_users_file = similarity.fitted_on == TITLES["pairs"]
        rows["Similarity fitted on"] = "the author's own pairs" if is_users_file else similarity.fitted_on
    terms = "This card states no licence. The terms of the base model, and of the data that was used, may apply."
    return f"## The model\n\n{_table(rows)}\n\n{terms}"


def _training(training: Provenance) -> str:
    rows = {"Recipe": training.name}
    for label, key in [("Started from", "model_dir"), ("Teacher", "teacher"), ("Data", "data.name")]:
        if training.settings.get(key):
            rows[label] = str(training.settings[key])
    if training.seed is not None:
        rows["Seed"] = str(training.seed)
    for name, value in training.metrics.items():
        if name in ("train/steps", "train/tokens") or name.startswith("val"):
            rows[name] = f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
    note = "The metrics are from the training's own validation data, and not from a benchmark's test set."
    return f"## Its training\n\n{_table(rows)}\n\n{note} `training.json` has the settings and the curves."


def _table(rows: Mapping[str, str]) -> str:
    lines = ["| | |", "| --- | --- |"]
    lines += [f"| {_as_text(label)} | {_as_text(value)} |" for label, value in rows.items()]
    return "\n".join(lines)


def _as_text(text: str) -> str:
    """Escape a user's text, so that Markdown shows it as it is and on one line."""
    return _MARKDOWN_CHARACTERS.sub(r"\\\1", " ".join(text.split()))
