"""Benchmark figures as text for a terminal."""

from typing import Any

from wicexp.report.table import aligned

_NAMES = {
    "plain": "plain PyTorch, fp32",
    "plain_mixed_sampled": "plain, sampled softmax, our precision",
    "limit": "limit at torch.mm's rate",
}


def speed_table(result: dict[str, Any]) -> str:
    if "tokens" in result:
        work = f"encoding {result['text']} ({result['sentences']:,} sentences, {result['tokens']:,} tokens)"
    else:
        work = f"training with {result['vocabulary']:,} words and batches of {result['batch_size']}"
    mean, lowest, highest = (result["matrix_flops_per_s"][name] / 1e9 for name in ("mean", "lowest", "highest"))
    has_gpu = result["rows"]["wicexp"]["gpu_peak_bytes"] is not None
    memories = {"peak_bytes": "peak memory"} | ({"gpu_peak_bytes": "on the GPU"} if has_gpu else {})
    rows = [["", "tokens/s", "wicexp / this", *memories.values(), "start-up"]]
    for name, row in result["rows"].items():
        costs = [_size(row[key]) if key in row else "" for key in memories]
        costs.append(f"{row['start_seconds']:.1f} s" if "start_seconds" in row else "")
        rows.append([_NAMES.get(name, name), f"{row['tokens_per_s']:,.0f}", f"{row['ratio']:.2f}", *costs])
    return (
        f"{result['model']}, {work}\n{result['hardware']}, {result['precision']}\n"
        f"{result['flops_per_token'] / 1e6:.1f} MFLOP a token; "
        f"torch.mm ran at {mean:,.0f} GFLOP/s (from {lowest:,.0f} to {highest:,.0f})\n{aligned(rows)}"
    )


def part_table(result: dict[str, Any]) -> str:
    """For one part of `wicexp bench all`."""
    if "error" in result:
        return f"{result['part']} failed with {result['error']}"
    if "largest_gaps" in result:
        gaps = ", ".join(f"{gap:.2%} with trainer.kernel={name}" for name, gap in result["largest_gaps"].items())
        verdict = "passed" if result["passed"] else "FAILED"
        return f"The check {verdict}. Over {result['steps']} steps the loss strayed from plain PyTorch's by {gaps}."
    if "runs" not in result:
        return speed_table(result)
    rows = [["", "tokens/s", "training", "last perplexity", f"time to {result['target']:.1f}"]]
    for name, run in result["runs"].items():
        time = "not reached" if run["seconds"] is None else f"{run['seconds']:.1f} s"
        speed, last = f"{run['tokens_per_s']:,.0f}", run["curve"][-1]
        rows.append([name, speed, f"{last['seconds']:.1f} s", f"{last['perplexity']:.1f}", time])
    return f"Learning, in runs of about equal length, without the time that validation takes\n{aligned(rows)}"


def preparation_table(result: dict[str, Any]) -> str:
    rows = [["copies", "tokens", "time", "tokens/s", "peak memory", "shards", "first batch", "loader memory"]]
    for row in result["rows"]:
        speed = [f"{row['tokens']:,}", f"{row['seconds']:.1f} s", f"{row['tokens'] / row['seconds']:,.0f}"]
        training = [f"{row['first_batch_seconds']:.1f} s", _size(row["training_private_bytes"])]
        rows.append([str(row["copies"]), *speed, _size(row["peak_bytes"]), _size(row["shard_bytes"]), *training])
    return f"Preparing {' and '.join(result['corpus'])}; {result['hardware']}\n{aligned(rows)}"


def _size(size: int) -> str:
    return f"{size / 1e9:.2f} GB"
