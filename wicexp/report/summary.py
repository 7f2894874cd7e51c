"""One run as text for a terminal."""

from collections.abc import Sequence
from pathlib import Path

from wicexp.report.leaderboard import leaderboard
from wicexp.report.study import Study
from wicexp.report.study_tables import parts_table, results_table
from wicexp.results.provenance import Provenance
from wicexp.results.records import Record
from wicexp.results.stored_runs import Run


def run_summary(runs: Sequence[Run]) -> str:
    """The training, and then each task's table."""
    blocks = [_training(record) for run in runs for record in run.records if not record.is_scored]
    study = Study(runs)
    for section in study.sections:
        blocks.append(results_table(section, every_C=True).text() + _mix(section.winner.first.record))
        blocks += [parts.text()] if (parts := parts_table(section)).rows else []
    return "\n\n".join(blocks + ([board.text()] if (board := leaderboard(study)).rows else []))


def summary(records: list[Record]) -> str:
    """For records of one task that come from no run folder."""
    return run_summary([Run(Path(), Provenance("", "model"), records, {})])


def _training(record: Record) -> str:
    params, metrics = record.params, record.metrics
    if record.task == "lm":
        lines = [f"Language model, {params['objective']} objective"]
    else:
        lines = [
            f"Fine-tuned on {params['pairs']:,} pairs" if record.task == "finetune" else f"Trained {params['model']}"
        ]
    if "train/tokens" in metrics:
        lines.append(
            f"  train: {metrics['train/tokens']:,} tokens in {metrics['train/seconds']:,.0f} s, "
            f"{metrics['train/tokens_per_s']:,.0f} tokens/s"
        )
    if "train/vocabulary_coverage" in metrics:
        lines.append(
            f"  The model's vocabulary covers {metrics['train/vocabulary_coverage']:.1%} of the corpus's words."
        )
    if record.task == "training":
        lines += [f"  {name}: {value:,.4g}" for name, value in metrics.items() if not name.startswith("train/")]
        return "\n".join(lines)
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


def _mix(record: Record) -> str:
    """What a classifier learned of the encoder's layers."""
    mix = ", ".join(f"{name[4:]} {value:.2f}" for name, value in record.metrics.items() if name.startswith("mix/"))
    return f"\nEpoch {record.metrics['train/epochs']} was the best on dev. Its mix: {mix}." if mix else ""
