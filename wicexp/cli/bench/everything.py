"""`wicexp bench all`: each check and each timing in a process of its own, so that one fault costs only its figure."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from wicexp.cli.bench.encode import bench_encoding
from wicexp.cli.bench.measure import in_fresh_process
from wicexp.cli.bench.pretrained import bench_pretrained
from wicexp.cli.bench.step_variants import check_kernels, learning_curve, seconds_to
from wicexp.cli.bench.train import bench_training
from wicexp.runs.jobs import prepared, train_config
from wicexp.runs.scoring import prepared_tasks
from wicexp.training.hardware import Hardware

_BERT = "hf:google-bert/bert-base-uncased"


def bench_everything(settings: list[str], seconds: int) -> Iterator[dict[str, Any]]:
    """`seconds` is for each timing of a step. A CPU takes the small model, and less text."""
    device = Hardware.choose(train_config(settings).trainer).accelerator
    is_gpu = device == "cuda"
    model = "model=bilm_joint" if is_gpu else "model=bilm_joint_small"
    usual, graph = (train_config([model, *settings, f"trainer.kernel={kernel}"]) for kernel in ("auto", "graph"))
    corpus, benchmark = prepared(usual), prepared_tasks(usual, is_required=True)[0].benchmark  # type: ignore[attr-defined]
    uses = [use for split in benchmark.splits.values() for pair in split.pairs for use in pair.uses]
    some = uses if is_gpu else uses[:1000]

    def learning() -> dict[str, Any]:
        preset = train_config(["experiment=gpu", model, *settings])
        runs = {
            name: in_fresh_process(learning_curve, config, corpus.folder, 3 * seconds)[0]
            for name, config in {"usual": usual, "graph": graph, "preset": preset}.items()
        }
        target = runs["usual"]["curve"][-1]["perplexity"]
        return {"target": target, "runs": {n: r | {"seconds": seconds_to(target, r["curve"])} for n, r in runs.items()}}

    parts: dict[str, Callable[[], dict[str, Any]]] = {
        "check": lambda: in_fresh_process(check_kernels, usual, corpus.folder, 50 if is_gpu else 10)[0],
        "train": partial(bench_training, graph if is_gpu else usual, corpus, seconds),
        "learning": learning,
        "encode": partial(bench_encoding, usual, corpus, benchmark),
        "elmo": partial(bench_pretrained, "elmo:small", some, benchmark.name, device, "32"),
        "transformer": partial(bench_pretrained, _BERT, some, benchmark.name, device, "bf16" if is_gpu else "int8"),
    }
    for name, work in parts.items():
        try:
            yield {"part": name} | work()
        except Exception as error:
            yield {"part": name, "error": f"{type(error).__name__}: {str(error)[:2000]}"}
