"""One run's records as text for a terminal."""

from wicexp.report.table import aligned
from wicexp.results import Record

PAPER = {
    ("predictor", "weighted"): (67.4, 61.2),
    ("predictor", "dot"): (60.2, 59.1),
    ("predictor", "cosine"): (60.5, 59.1),
    ("hidden", "cosine"): (55.2, 54.9),
    ("hidden", "weighted"): (54.1, 53.1),
}
"""WiC dev and test accuracy in Table 1 of Ansell, Bravo-Marquez and Pfahringer (2019)."""

TITLES = {
    "wic": "WiC",
    "mcl_wic": "MCL-WiC",
    "pairs": "Your pairs",
    "sample_pairs": "Model-labelled sample, not WiC",
    "imdb": "IMDB",
    "texts": "Your texts",
}


def title(record: Record) -> str:
    folds = record.metrics.get("dev/folds")
    return TITLES.get(record.task, record.task) + (
        f" (dev is all of them, cross-validated in {folds} folds)" if folds else ""
    )


def summary(records: list[Record]) -> str:
    blocks = [_training(record) for record in records if not record.is_scored]
    if scored := [record for record in records if record.is_scored]:
        blocks.append(_classifier(scored) if "classifier" in scored[0].params else _accuracies(scored))
    return "\n\n".join(blocks)


def _training(record: Record) -> str:
    params, metrics = record.params, record.metrics
    is_lm = record.task == "lm"
    lines = [
        f"Language model, {params['objective']} objective" if is_lm else f"Fine-tuned on {params['pairs']:,} pairs"
    ]
    if "train/tokens" in metrics:
        lines.append(
            f"  train: {metrics['train/tokens']:,} tokens in {metrics['train/seconds']:,.0f} s, "
            f"{metrics['train/tokens_per_s']:,.0f} tokens/s"
        )
    for split in ("valid", "test"):
        for name in ("pseudo_perplexity", "perplexity"):
            if (key := f"{split}/{name}") in metrics:
                line = (
                    f"  {split}: {name.replace('_', '-')} {metrics[key]:,.1f} on {metrics[f'{split}/tokens']:,} tokens"
                )
                extras = [
                    f"{k.removeprefix(key + '_')} {v:,.1f}" for k, v in metrics.items() if k.startswith(key + "_")
                ]
                if f"{split}/unknown_tokens" in metrics:
                    extras.append(f"{metrics[f'{split}/unknown_tokens']:,} unknown")
                lines.append(f"{line} ({', '.join(extras)})" if extras else line)
    return "\n".join(lines)


def _accuracies(records: list[Record]) -> str:
    first = records[0]
    paper = {"wic": "paper", "sample_pairs": "paper WiC"}.get(first.task)
    rows = [
        [
            "",
            "state",
            "similarity",
            "C",
            *_splits(first).values(),
            *([f"{paper} dev", f"{paper} test"] if paper else []),
        ]
    ]
    for record in (record for record in records if "control" not in record.params):
        state, kind, C = (record.params[name] for name in ("state", "similarity", "C"))
        own = [_accuracy(record, split) for split in _splits(first)]
        theirs = [f"{value:.1f}" for value in PAPER.get((state, kind), [])] or ["-", "-"]
        rows.append(
            ["*" if record.chosen else "", state, kind, f"{C:g}" if C else "-", *own, *(theirs if paper else [])]
        )
    legend = "* won on dev, and is saved with the model."
    legend += " Paper: Ansell et al. 2019, trained on all of Wikipedia." if paper else ""
    if first.task == "sample_pairs":
        legend += "\nThe paper's figures are for WiC, and cannot be compared with those on this sample."
    return f"{title(first)}: accuracy in %, with 95% intervals\n{aligned(rows, left=3)}\n{legend}"


def _classifier(records: list[Record]) -> str:
    first = records[0]
    rows = [["", *_splits(first).values()]]
    rows += [
        [own.params.get("control", "classifier"), *(_accuracy(own, split) for split in _splits(first))]
        for own in records
    ]
    mix = ", ".join(f"{name[4:]} {value:.2f}" for name, value in first.metrics.items() if name.startswith("mix/"))
    legend = f"Epoch {first.metrics['train/epochs']} was the best on dev, and is saved with the model. Its mix: {mix}."
    return f"{title(first)}: accuracy in %, with 95% intervals\n{aligned(rows)}\n{legend}"


def split_sizes(record: Record) -> dict[str, int]:
    """For dev and, if it was scored, test."""
    return {split: int(record.metrics[f"{split}/n"]) for split in ("dev", "test") if f"{split}/n" in record.metrics}


def _splits(record: Record) -> dict[str, str]:
    cross_validated = {"cv": f"train, by folds (n={record.metrics['cv/n']:,})"} if "cv/n" in record.metrics else {}
    return cross_validated | {split: f"{split} (n={n:,})" for split, n in split_sizes(record).items()}


def _accuracy(record: Record, split: str) -> str:
    value, low, high = (100 * record.metrics[f"{split}/accuracy{end}"] for end in ("", "_low", "_high"))
    return f"{value:.1f} [{low:.1f}, {high:.1f}]"
