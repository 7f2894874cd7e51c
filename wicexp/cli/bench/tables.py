"""Benchmark figures as text for a terminal."""

from wicexp.cli.bench.measure import Measurement
from wicexp.report.table import align_columns

_NAMES = {
    "plain": "plain PyTorch",
    "plain_step": "trainer.kernel=torch",
    "limit": "limit at torch.mm's rate",
}


def speed_table(result: Measurement) -> str:
    """Format a benchmark of training or of encoding."""
    if "tokens" in result:
        work = f"encoding {result['text']} ({result['sentences']:,} sentences, {result['tokens']:,} tokens)"
    else:
        work = f"training with {result['vocabulary']:,} words and batches of {result['batch_size']}"
    memory_headings = {"peak_bytes": "peak memory"}
    if result["rows"]["wicexp"]["gpu_peak_bytes"] is not None:
        memory_headings["gpu_peak_bytes"] = "on the GPU"
    rows = [["", "tokens/s", "wicexp / this", *memory_headings.values(), "start-up"]]
    for name, row in result["rows"].items():
        memories = [_gigabytes(row[key]) if key in row else "" for key in memory_headings]
        start_up = f"{row['start_seconds']:.1f} s" if "start_seconds" in row else ""
        rows.append([_NAMES.get(name, name), f"{row['tokens_per_s']:,.0f}", f"{row['ratio']:.2f}", *memories, start_up])
    gigaflops = {name: f"{flops / 1e9:,.0f}" for name, flops in result["matrix_flops_per_s"].items()}
    return (
        f"{result['model']}, {work}\n"
        f"{result['hardware']}, {result['precision']}\n"
        f"{result['flops_per_token'] / 1e6:.1f} MFLOP a token; "
        f"torch.mm ran at {gigaflops['mean']} GFLOP/s (from {gigaflops['lowest']} to {gigaflops['highest']})\n"
        f"{align_columns(rows)}"
    )


def host_summary(result: Measurement) -> str:
    """Format the benchmark of the host's share of the fast step."""
    return (
        f"{result['model']}, trainer.devices={result['ranks']}, batches of {result['batch_size']}\n"
        f"{result['hardware']}\n"
        f"The host took {1000 * result['seconds_per_step']:.2f} ms a step, "
        f"and {result['steps']:,} steps needed {result['captures']} captures."
    )


def part_table(result: Measurement) -> str:
    """Format any one result of `wicexp bench all`."""
    if "error" in result:
        return f"{result['part']} failed with {result['error']}"
    if result["part"] == "check":
        return "The fast step passed its check." if result["passed"] else f"The fast step FAILED: {result['fault']}"
    if result["part"] == "host":
        return host_summary(result)
    if result["part"] == "learning":
        return _learning_table(result)
    return speed_table(result)


def _learning_table(result: Measurement) -> str:
    rows = [["", "tokens/s", "training", "last perplexity", f"time to {result['target']:.1f}"]]
    for name, run in result["runs"].items():
        time_to_target = "not reached" if run["seconds"] is None else f"{run['seconds']:.1f} s"
        last = run["curve"][-1]
        rows.append(
            [
                name,
                f"{run['tokens_per_s']:,.0f}",
                f"{last['seconds']:.1f} s",
                f"{last['perplexity']:.1f}",
                time_to_target,
            ]
        )
    return f"Learning, in runs of about equal length, without the time that validation takes\n{align_columns(rows)}"


def preparation_table(result: Measurement) -> str:
    """Format the benchmark of preparing a corpus."""
    rows = [["copies", "tokens", "time", "tokens/s", "peak memory", "shards", "first batch", "loader memory"]]
    for row in result["rows"]:
        speed = [f"{row['tokens']:,}", f"{row['seconds']:.1f} s", f"{row['tokens'] / row['seconds']:,.0f}"]
        sizes = [_gigabytes(row["peak_bytes"]), _gigabytes(row["shard_bytes"])]
        loading = [f"{row['first_batch_seconds']:.1f} s", _gigabytes(row["training_private_bytes"])]
        rows.append([str(row["copies"]), *speed, *sizes, *loading])
    return f"Preparing {' and '.join(result['corpus'])}; {result['hardware']}\n{align_columns(rows)}"


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f} GB"
