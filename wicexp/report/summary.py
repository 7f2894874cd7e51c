"""What a terminal or a notebook shows of one run."""

from collections.abc import Sequence
from dataclasses import replace

from wicexp.report.leaderboard import leaderboard
from wicexp.report.study import Study
from wicexp.report.study_tables import results_table
from wicexp.report.subsets import subsets_table
from wicexp.report.table import Table
from wicexp.report.terminal import wrap_paragraphs
from wicexp.results.records import Record
from wicexp.results.stored_runs import Run


def run_summary(runs: Sequence[Run]) -> str:
    """Return a run folder's summary as text for a terminal."""
    return "\n\n".join(block if isinstance(block, str) else block.text() for block in run_summary_blocks(runs))


def run_summary_blocks(runs: Sequence[Run]) -> list[str | Table]:
    """Return some lines on the training, then each task's tables, and for several tasks the leaderboard."""
    study = Study(runs)
    tables = []
    for section in study.sections:
        results = results_table(section, every_C=True)
        note = "\n".join([results.note, *_scalar_mix_lines(section.selected.first.record)])
        tables += [replace(results, note=note), subsets_table(section)]
    tables.append(leaderboard(study))
    records = [record for run in runs for record in run.records]
    training = [_training_text(record) for record in records if not record.is_scored]
    return [*training, *(table for table in tables if table.rows)]


def _training_text(record: Record) -> str:
    """Describe a training or a language model's record: what was trained, how fast, and the held-out metrics."""
    params = record.params
    metrics = record.metrics
    if record.task == "lm":
        lines = [f"Language model, {params['objective']} objective"]
    elif record.task == "finetune":
        lines = [f"Fine-tuned on {params['pairs']:,} pairs"]
    else:
        lines = [f"Trained {params['model']}"]
    if "train/tokens" in metrics:
        speed = f"{metrics['train/tokens_per_s']:,.0f} tokens/s"
        lines.append(f"  train: {metrics['train/tokens']:,} tokens in {metrics['train/seconds']:,.0f} s, {speed}")
    if "train/vocabulary_coverage" in metrics:
        coverage = metrics["train/vocabulary_coverage"]
        lines.append(f"  The model's vocabulary covers {coverage:.1%} of the corpus's words.")
    if record.task == "training":  # A user's own module, whose metrics may have any names.
        lines += [f"  {name}: {value:,.4g}" for name, value in metrics.items() if not name.startswith("train/")]
    else:
        for split in ("valid", "test"):
            names = [name for name in ("pseudo_perplexity", "perplexity") if f"{split}/{name}" in metrics]
            lines += [_perplexity_line(metrics, split, name) for name in names]
    return wrap_paragraphs("\n".join(lines))


def _perplexity_line(metrics: dict[str, float], split: str, name: str) -> str:
    key = f"{split}/{name}"
    line = f"  {split}: {name.replace('_', '-')} {metrics[key]:,.1f} on {metrics[f'{split}/tokens']:,} tokens"
    by_direction = _under_prefix(metrics, f"{key}_")
    details = [f"{direction} {value:,.1f}" for direction, value in by_direction.items()]
    if f"{split}/unknown_tokens" in metrics:
        details.append(f"{metrics[f'{split}/unknown_tokens']:,} unknown")
    return f"{line} ({', '.join(details)})" if details else line


def _scalar_mix_lines(record: Record) -> list[str]:
    """Give the weights that a classifier learned for the encoder's layers."""
    weights = [f"{layer} {weight:.2f}" for layer, weight in _under_prefix(record.metrics, "mix/").items()]
    if not weights:
        return []
    return [f"Epoch {record.metrics['train/epochs']} was the best on dev. Its mix: {', '.join(weights)}."]


def _under_prefix(metrics: dict[str, float], prefix: str) -> dict[str, float]:
    return {name.removeprefix(prefix): value for name, value in metrics.items() if name.startswith(prefix)}
