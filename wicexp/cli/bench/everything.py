"""`wicexp bench all`: each check and each timing in a process of its own, so that a fault loses one result."""

from collections.abc import Callable, Iterator
from functools import partial

from wicexp.cli.bench.encode import bench_encoding, benchmark_uses
from wicexp.cli.bench.measure import Measurement, in_fresh_process
from wicexp.cli.bench.pretrained import bench_pretrained
from wicexp.cli.bench.step_variants import check_kernels, learning_curve, seconds_to
from wicexp.cli.bench.train import bench_training
from wicexp.runs.inputs import prepared
from wicexp.runs.jobs import train_config
from wicexp.training.hardware import Hardware

_BERT = "hf:google-bert/bert-base-uncased"
_USES_ON_A_CPU = 1000


def bench_everything(settings: list[str], seconds: int) -> Iterator[Measurement]:
    """Yield each check and each timing. `seconds` is for each timing of a step, and a CPU gets less work."""
    device = Hardware.choose(train_config(settings).trainer).accelerator
    is_gpu = device == "cuda"
    settings = ["model=bilm_joint" if is_gpu else "model=bilm_joint_small", *settings]
    default_config = train_config([*settings, "trainer.kernel=auto"])
    graph_config = train_config([*settings, "trainer.kernel=graph"])
    corpus = prepared(default_config)
    text_name, uses = benchmark_uses(default_config)
    pretrained_uses = uses if is_gpu else uses[:_USES_ON_A_CPU]

    def check() -> Measurement:
        steps = 50 if is_gpu else 10
        measurement, _ = in_fresh_process(check_kernels, default_config, corpus.folder, steps)
        return measurement

    def learning() -> Measurement:
        configs = {
            "usual": default_config,
            "graph": graph_config,
            "preset": train_config(["experiment=gpu", *settings]),
        }
        runs = {}
        for name, config in configs.items():
            runs[name], _ = in_fresh_process(learning_curve, config, corpus.folder, 3 * seconds)
        target = runs["usual"]["curve"][-1]["perplexity"]
        for run in runs.values():
            run["seconds"] = seconds_to(target, run["curve"])
        return {"target": target, "runs": runs}

    benchmarks: dict[str, Callable[[], Measurement]] = {
        "check": check,
        "train": partial(bench_training, graph_config if is_gpu else default_config, corpus, seconds),
        "learning": learning,
        "encode": partial(bench_encoding, default_config, corpus, uses, text_name),
        "elmo": partial(bench_pretrained, "elmo:small", pretrained_uses, text_name, device, "32"),
        "transformer": partial(
            bench_pretrained, _BERT, pretrained_uses, text_name, device, "bf16" if is_gpu else "int8"
        ),
    }
    for name, benchmark in benchmarks.items():
        try:
            yield {"part": name, **benchmark()}
        except Exception as error:
            yield {"part": name, "error": f"{type(error).__name__}: {str(error)[:2000]}"}
